"""Every URL."""

urlpatterns = []

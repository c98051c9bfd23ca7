from django.urls import include, path

from gridweb.dashboard import sessions

urlpatterns = [
    path("sign-in/<secret>", sessions.sign_in),
    path("sign-out", sessions.sign_out),
    path("", include("gridweb.dashboard.admin.urls")),
]

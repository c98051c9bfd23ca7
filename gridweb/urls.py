from django.urls import include, path

from gridweb.commands.views import run_command

urlpatterns = [
    path("api/v1/commands/<slug:name>", run_command),
    path("api/v1/", include("gridweb.api.urls")),
    path("", include("gridweb.dashboard.urls")),
]

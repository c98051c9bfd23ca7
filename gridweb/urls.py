from django.urls import include, path

from gridweb.api.operations import MONITORS
from gridweb.commands.views import run_command

urlpatterns = [
    *(path(name, view) for name, view in MONITORS.items()),
    path("api/v1/commands/<slug:name>", run_command),
    path("api/v1/", include("gridweb.api.urls")),
    path("", include("gridweb.dashboard.urls")),
]

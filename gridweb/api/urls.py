from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView

from gridweb.api import (
    access,
    accounts,
    advance,
    agents,
    alerts,
    cluster,
    configuration,
    configuration_files,
    control,
    details,
    events,
    insight,
    inspection,
    jobs,
    operations,
    options,
    parallel,
    planning,
    sharing,
    terminals,
)
from gridweb.api.base import no_such_endpoint
from gridweb.api.reference import Reference

urlpatterns = [
    *agents.urlpatterns,
    *jobs.urlpatterns,
    *control.urlpatterns,
    *events.urlpatterns,
    *options.urlpatterns,
    *details.urlpatterns,
    *terminals.urlpatterns,
    *parallel.urlpatterns,
    *inspection.urlpatterns,
    *planning.urlpatterns,
    *insight.urlpatterns,
    *sharing.urlpatterns,
    *advance.urlpatterns,
    *cluster.urlpatterns,
    *configuration.urlpatterns,
    *configuration_files.urlpatterns,
    *accounts.urlpatterns,
    *access.urlpatterns,
    *alerts.urlpatterns,
    *operations.urlpatterns,
    # The `gridweb` command asks here, through the q-commands' quick connection.
    path("commands/gridweb/sign-in-link", accounts.SignInLinks.as_view(schema=None)),
    path("commands/gridweb/token", accounts.Tokens.as_view(schema=None)),
    path("commands/gridweb/join-token", cluster.JoinTokens.as_view(schema=None)),
    path("schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("docs", Reference.as_view(url_name="api-schema"), name="api-docs"),
    re_path("", no_such_endpoint),
]

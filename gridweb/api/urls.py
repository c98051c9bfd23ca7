from collections.abc import Callable
from typing import Any

from django.urls import path, re_path
from django.utils.module_loading import import_string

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
    gridweb_command,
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


def _reference(view: str) -> Callable[..., Any]:
    """Imported at its first use, since it takes 4 MB."""
    return lambda request: import_string(f"gridweb.api.reference.{view}")(request)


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
    *gridweb_command.urlpatterns,
    path("schema", _reference("document"), name="api-schema"),
    path("docs", _reference("page"), name="api-docs"),
    re_path("", no_such_endpoint),
]

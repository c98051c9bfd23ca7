"""The whole configuration as files."""

from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, query, reply
from gridweb.api.schema import documented
from gridweb.services import configuration_files
from gridweb.services.configuration_files import Applied, ConfigurationFiles


class ApplyQuery(msgspec.Struct, forbid_unknown_fields=True):
    dry_run: Annotated[bool, Meta(description="Check them and tell the differences, but save nothing.")] = False


class Files(Endpoint):
    @documented("export_configuration", ConfigurationFiles)
    def get(self, request: Request) -> HttpResponse:
        """As `gridweb export` writes it."""
        return reply(configuration_files.export())

    @documented("apply_configuration", Applied, ConfigurationFiles, ApplyQuery)
    def post(self, request: Request) -> HttpResponse:
        """As one change. Each kind that has a file here loses the objects that have none; other kinds stay."""
        given, dry_run = body(request, ConfigurationFiles), query(request, ApplyQuery).dry_run
        return reply(configuration_files.apply(self.caller, given, dry_run=dry_run))


urlpatterns = [path("config-files", Files.as_view())]

"""Between qsub's options and a job's fields."""

import shlex
from typing import Annotated, Any

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, json_body, reply
from gridweb.api.schema import documented
from gridweb.cluster.current import current
from gridweb.language.directives import read_options, spec_from_fields
from gridweb.language.option_writing import command_line
from gridweb.language.spec import JobSpec


class OptionTexts(msgspec.Struct, forbid_unknown_fields=True):
    options: Annotated[str, Meta(description="As in a request file: `-l h_rt=1:0:0 -pe smp 4`.")] = ""
    defaults: Annotated[list[str], Meta(max_length=32, description="Request files' texts, over which all wins.")] = []
    script: Annotated[str, Meta(description="Its `#$` lines come between the defaults and the options.")] = ""
    directory: Annotated[str | None, Meta(description="What `-cwd` means.")] = None
    env: Annotated[dict[str, str], Meta(description="What `-V` and `-v NAME` take from.")] = {}


class OptionFields(msgspec.Struct):
    fields: Annotated[dict[str, Any], Meta(description="Of a job; only those that the options set.")]
    binary: Annotated[bool | None, Meta(description="`-b`, if it was given.")]


class QsubOptions(msgspec.Struct):
    options: Annotated[str, Meta(description="Quoted for a shell. Variables and times are left out.")]


class FromOptions(Endpoint):
    @documented("read_options", OptionFields, OptionTexts)
    def post(self, request: Request) -> HttpResponse:
        """The fields that qsub's options stand for, over the cluster's default options. Nothing is submitted."""
        given = body(request, OptionTexts)
        defaults = [current().settings.sge_request, *given.defaults]
        fields, binary = read_options(defaults, given.script, given.options, given.directory, given.env)
        return reply(OptionFields(fields, binary))


class ToOptions(Endpoint):
    @documented("write_options", QsubOptions, JobSpec)
    def post(self, request: Request) -> HttpResponse:
        """The options with which qsub would ask for this job."""
        return reply(QsubOptions(shlex.join(command_line(spec_from_fields(json_body(request))))))


urlpatterns = [path("jobs/from-options", FromOptions.as_view()), path("jobs/to-options", ToOptions.as_view())]

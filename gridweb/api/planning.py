"""What helps in writing a job: saved templates, one's own directories, and a check for the usual slips."""

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, json_body, query, reply
from gridweb.api.schema import documented
from gridweb.language.directives import spec_from_fields
from gridweb.language.spec import JobSpec
from gridweb.services import templates
from gridweb.services.directories import Directory, list_directory
from gridweb.services.slips import Slip, find_slips
from gridweb.services.submission import requested


class DirectoryQuery(msgspec.Struct, forbid_unknown_fields=True):
    path: str = "~"


class Directories(Endpoint):
    @documented("list_directory", Directory, query=DirectoryQuery)
    def get(self, request: Request) -> HttpResponse:
        """The directories in a directory, read on an execution host with your own rights."""
        return reply(list_directory(self.caller, query(request, DirectoryQuery).path))


class Slips(Endpoint):
    @documented("find_slips", list[Slip], JobSpec)
    def post(self, request: Request) -> HttpResponse:
        """What this job asks for that can hardly be meant, such as memory with no unit. Nothing is submitted."""
        return reply(find_slips(self.caller, requested(json_body(request))))


class Templates(Endpoint):
    @documented("list_templates", list[templates.TemplateInfo])
    def get(self, request: Request) -> HttpResponse:
        """The jobs that you have saved to start from."""
        return reply(templates.list_templates(self.caller))


class Template(Endpoint):
    @documented("get_template", JobSpec)
    def get(self, request: Request, name: str) -> HttpResponse:
        """A saved job, which can be submitted as it is."""
        return reply(templates.get_template(self.caller, name))

    @documented("save_template", JobSpec, JobSpec)
    def put(self, request: Request, name: str) -> HttpResponse:
        """Save a job under this name, in place of any that has it."""
        templates.save_template(self.caller, name, spec_from_fields(json_body(request)))
        return self.get(request, name)

    @documented("delete_template", status=204)
    def delete(self, request: Request, name: str) -> HttpResponse:
        """Forget a saved job."""
        templates.delete_template(self.caller, name)
        return HttpResponse(status=204)


urlpatterns = [
    path("jobs/slips", Slips.as_view()),
    path("directories", Directories.as_view()),
    path("templates", Templates.as_view()),
    path("templates/<str:name>", Template.as_view()),
]

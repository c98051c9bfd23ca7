"""What the `gridweb` command and qrsh's front end ask.

They use the q-commands' connection, which only posts, and only under commands/. So these are other addresses of
endpoints that the OpenAPI document already has.
"""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api import access, accounts, cluster, operations, terminals
from gridweb.api.base import Endpoint, body, reply
from gridweb.api.insight import TaskQuery
from gridweb.services import configuration_files, inspection
from gridweb.services.configuration_files import ConfigurationFiles


class Me(Endpoint):
    post = access.Me.get


class Diagnosis(Endpoint):
    post = operations.Diagnosis.get


class Inspection(Endpoint):
    def post(self, request: Request, job: int) -> HttpResponse:
        return reply(inspection.inspect(self.caller, job, body(request, TaskQuery).task))


class Export(Endpoint):
    def post(self, request: Request) -> HttpResponse:
        return reply(configuration_files.export())


class Apply(Endpoint):
    dry_run = False

    def post(self, request: Request) -> HttpResponse:
        return reply(configuration_files.apply(self.caller, body(request, ConfigurationFiles), dry_run=self.dry_run))


class Compare(Apply):
    dry_run = True


ENDPOINTS: dict[str, type[Endpoint]] = {
    "stream": terminals.Streams,
    "me": Me,
    "sign-in-link": accounts.SignInLinks,
    "token": accounts.Tokens,
    "password": access.Passwords,
    "user": access.UserActions,
    "join-token": cluster.JoinTokens,
    "revoke-host": access.Revocations,
    "export": Export,
    "compare": Compare,
    "apply": Apply,
    "diagnosis": Diagnosis,
    "inspect/<int:job>": Inspection,
}

urlpatterns = [path(f"commands/gridweb/{name}", view.as_view()) for name, view in ENDPOINTS.items()]

"""The agents' endpoints. `gridweb_agent.wire` describes them."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.exceptions import APIException
from rest_framework.request import Request

from gridweb import wake
from gridweb.accounts.address import address
from gridweb.accounts.credentials import Agent
from gridweb.api.base import OpenEndpoint, body, reply
from gridweb.language.errors import Denied
from gridweb.parking import park
from gridweb.services import agents
from gridweb.services.identity import identify
from gridweb_agent import wire

PROTOCOL_KEY = f"HTTP_{wire.PROTOCOL_HEADER.upper().replace('-', '_')}"


class Authority(OpenEndpoint):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(address.authority, "application/x-pem-file")


class WrongProtocol(APIException):
    status_code, default_code = wire.WRONG_PROTOCOL, "wrong_protocol"


def check_protocol(request: Request, agent: Agent | None) -> None:
    if complaint := agents.protocol_complaint(agent, request.META.get(PROTOCOL_KEY, str(wire.PROTOCOL))):
        raise WrongProtocol(complaint)


class Join(OpenEndpoint):
    schema = None

    def post(self, request: Request) -> HttpResponse:
        check_protocol(request, None)
        return reply(agents.join(body(request, wire.JoinRequest)))


class AgentEndpoint(OpenEndpoint):
    schema = None
    agent: Agent

    def perform_authentication(self, request: Request) -> None:
        caller = identify(request._request)
        if not isinstance(caller, Agent):
            raise Denied("this endpoint is for the agents of joined hosts")
        check_protocol(request, caller)
        self.agent = caller


class Orders(AgentEndpoint):
    def post(self, request: Request) -> HttpResponse:
        answer = agents.orders(self.agent, body(request, wire.Poll))
        if answer == wire.Orders() and (
            parked := park(request, wire.POLL_SECONDS, wake.host(self.agent.host), wake.HOST_SETTINGS)
        ):
            return parked
        return reply(answer)


class Reports(AgentEndpoint):
    def post(self, request: Request) -> HttpResponse:
        return reply(agents.report(self.agent, body(request, wire.Reports)))


class Files(AgentEndpoint):
    def post(self, request: Request) -> HttpResponse:
        agents.hand_in_file(self.agent, body(request, wire.FileReply))
        return reply({})


urlpatterns = [
    path("agent/orders", Orders.as_view()),
    path("agent/reports", Reports.as_view()),
    path("agent/files", Files.as_view()),
    path("agent/join", Join.as_view()),
    path("agent/authority", Authority.as_view()),
]

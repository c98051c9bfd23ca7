"""Terminals: in a job of their own, which is submitted with `attachment`, or within one that runs."""

from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, reply
from gridweb.api.schema import documented
from gridweb.parking import park
from gridweb.services import pe_tasks, streams
from gridweb.services.descriptions import JobSummary, summarise
from gridweb.services.jobs import TaskId
from gridweb_agent.wire import POLL_SECONDS, RunKey


class NewShell(msgspec.Struct, forbid_unknown_fields=True):
    task: TaskId = 1
    env: Annotated[dict[str, str], Meta(description="Such as `TERM`.")] = {}


class Shell(msgspec.Struct):
    stream: Annotated[list[int], Meta(description="Its name in `POST streams`.")]

    @classmethod
    def at(cls, key: RunKey) -> "Shell":
        return cls([key.job, key.task, key.attempt, key.member])


class Terminals(Endpoint):
    @documented("list_terminals", list[JobSummary])
    def get(self, request: Request) -> HttpResponse:
        """Your unfinished jobs that have a terminal."""
        return reply([summarise(job) for job in streams.open_terminals(self.caller)])


class Shells(Endpoint):
    @documented("open_shell", Shell, NewShell, status=201)
    def post(self, request: Request, job: int) -> HttpResponse:
        """Start a login shell, on a terminal, within a running job of yours."""
        wanted = body(request, NewShell)
        return reply(Shell.at(pe_tasks.open_shell(self.caller, job, wanted.task, wanted.env)), 201)


class OpenShells(Endpoint):
    @documented("list_shells", list[Shell])
    def get(self, request: Request) -> HttpResponse:
        """The shells that are open in your jobs."""
        return reply([Shell.at(shell.key) for shell in streams.open_shells(self.caller)])


class Streams(Endpoint):
    @documented("exchange", streams.News, streams.Exchange)
    def post(self, request: Request) -> HttpResponse:
        """Send input to a shell or an interactive job, and take its output. Bytes are in base 64."""
        news, topics = streams.exchange(self.caller, body(request, streams.Exchange))
        if topics and (parked := park(request, POLL_SECONDS, *topics)):
            return parked
        return reply(news)


urlpatterns = [
    path("terminals", Terminals.as_view()),
    path("shells", OpenShells.as_view()),
    path("jobs/<int:job>/shells", Shells.as_view()),
    path("streams", Streams.as_view()),
]

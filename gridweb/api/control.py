"""Acting on many jobs at once."""

from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, reply
from gridweb.api.schema import documented
from gridweb.jobs.progress import HoldKind
from gridweb.language.errors import Invalid
from gridweb.language.ranges import parse_ranges
from gridweb.services.actions import Action, act_on
from gridweb.services.targets import Effect, Outcome, Target


class JobAction(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    jobs: Annotated[list[int | str], Meta(min_length=1, description="Ids, or names or patterns.")]
    users: Annotated[list[str], Meta(description="Whose jobs the names mean; by default one's own.")] = []
    tasks: Annotated[str | None, Meta(description="Only these tasks: `3,7,20-30`.")] = None
    holds: Annotated[list[HoldKind], Meta(description="For hold and release; by default the user's.")] = []
    force: Annotated[bool, Meta(description="For delete and reschedule.")] = False


class JobOutcome(msgspec.Struct):
    job: int | None
    tasks: str | None
    effect: Effect
    done: bool
    message: str


class Outcomes(msgspec.Struct):
    results: list[JobOutcome]


def refuse_if_all_were(outcomes: list[Outcome]) -> None:
    if (first := outcomes[0].refusal) and all(outcome.refusal for outcome in outcomes):
        raise first


def report(outcomes: list[Outcome]) -> HttpResponse:
    refuse_if_all_were(outcomes)
    return reply(Outcomes([_describe(outcome) for outcome in outcomes]))


def _describe(outcome: Outcome) -> JobOutcome:
    job = outcome.job
    tasks = str(outcome.tasks) if job and job.is_array else None
    return JobOutcome(job.id if job else None, tasks, outcome.effect, outcome.refusal is None, outcome.message)


class Actions(Endpoint):
    @documented("act_on_jobs", Outcomes, JobAction)
    def post(self, request: Request) -> HttpResponse:
        """Says what became of each job. It is an error only if nothing could be done."""
        wanted = body(request, JobAction)
        if wanted.force and wanted.action not in ("delete", "reschedule"):
            raise Invalid(f"force has no meaning for {wanted.action}", "force")
        if wanted.holds and wanted.action not in ("hold", "release"):
            raise Invalid(f"holds has no meaning for {wanted.action}", "holds")
        tasks = None if wanted.tasks is None else parse_ranges(wanted.tasks)
        targets = [Target(str(job), tasks) for job in wanted.jobs]
        return report(act_on(self.caller, wanted.action, targets, wanted.users, wanted.holds, wanted.force))


urlpatterns = [path("jobs/actions", Actions.as_view())]

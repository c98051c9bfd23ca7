"""Submitting jobs and looking at them."""

from typing import Annotated, Any

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb import wake
from gridweb.api.base import Endpoint, Page, body, json_body, page, query, reply
from gridweb.api.control import Outcomes, refuse_if_all_were, report
from gridweb.api.schema import documented
from gridweb.language.directives import changed_spec
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.parking import park
from gridweb.services import alteration, control, estimates, jobs, output, submission
from gridweb.services.descriptions import JobInfo, JobSummary, RunInfo, describe_job, describe_run, summarise
from gridweb.services.jobs import Id, JobFilter, PageSize, Step, TaskId
from gridweb.services.submission import Submitted
from gridweb.services.targets import Target


class Paging(msgspec.Struct, forbid_unknown_fields=True):
    cursor: Id = 0
    limit: PageSize = 1000


class RunQuery(Paging):
    task: TaskId | None = None


class DeleteQuery(msgspec.Struct, forbid_unknown_fields=True):
    tasks: Annotated[str | None, Meta(description="Only these tasks of an array: `3,7,20-30`.")] = None
    force: Annotated[bool, Meta(description="Managers only: do not wait for the host.")] = False


class WaitQuery(msgspec.Struct, forbid_unknown_fields=True):
    timeout: Annotated[float, Meta(ge=0, le=3600, description="In seconds.")] = 60


class OutputQuery(msgspec.Struct, forbid_unknown_fields=True):
    stream: output.Stream = "stdout"
    task: TaskId | None = None
    offset: Annotated[int, Meta(ge=-(2**62), le=2**62, description="From the end, if negative.")] = 0
    length: Annotated[int, Meta(ge=0, le=output.MAX_LENGTH)] = output.MAX_LENGTH


class Resubmission(msgspec.Struct, forbid_unknown_fields=True):
    failed_only: bool = False
    changes: Annotated[dict[str, Any], Meta(description="Fields of the specification to replace.")] = {}


class Jobs(Endpoint):
    @documented("list_jobs", Page[JobSummary], query=JobFilter)
    def get(self, request: Request) -> HttpResponse:
        """All jobs, finished ones too, newest first. A search may give a short or empty page that has a `next`."""
        found = jobs.find_jobs(query(request, JobFilter))
        return reply(Page([summarise(job) for job in found.jobs], found.next))

    @documented("submit", Submitted | list[Submitted], JobSpec | list[JobSpec], status=201, idempotent=True)
    def post(self, request: Request) -> HttpResponse:
        """Submit a job, or a list of them: all or none. The answer comes once they are on disk."""
        given, key = json_body(request), request.META.get("HTTP_IDEMPOTENCY_KEY")
        if not isinstance(given, list):
            return reply(submission.submit(self.caller, [submission.requested(given)], key)[0], 201)
        return reply(submission.submit(self.caller, submission.requested_list(given), key, as_list=True), 201)


class Preview(Endpoint):
    @documented("preview", estimates.DryRun, JobSpec)
    def post(self, request: Request) -> HttpResponse:
        """A dry run: whether this job could start now, later or never, and why; when; and what would start sooner."""
        return reply(estimates.dry_run(self.caller, submission.requested(json_body(request))))


class Job(Endpoint):
    @documented("get_job", JobInfo)
    def get(self, request: Request, job: int) -> HttpResponse:
        """A job, with why it waits or how it ended. Its script and variables are for its owner and managers."""
        return reply(describe_job(jobs.get_job(self.caller, job)))

    @documented("alter_job", JobInfo, JobSpec)
    def patch(self, request: Request, job: int) -> HttpResponse:
        """Replace some fields of the specification, for what starts from now on."""
        fields = json_body(request)
        refuse_if_all_were(alteration.alter(self.caller, [Target(str(job))], lambda spec: changed_spec(spec, fields)))
        return self.get(request, job)

    @documented("delete_job", Outcomes, query=DeleteQuery)
    def delete(self, request: Request, job: int) -> HttpResponse:
        """Remove what waits and kill what runs. The job stays in the history."""
        wanted = query(request, DeleteQuery)
        target = Target(str(job), None if wanted.tasks is None else parse_ranges(wanted.tasks))
        return report(control.delete(self.caller, [target], force=wanted.force))


class Wait(Endpoint):
    @documented("wait_for_job", JobInfo, query=WaitQuery)
    def get(self, request: Request, job: int) -> HttpResponse:
        """Answers when the job has finished, or at the timeout with `finished_at` still null."""
        timeout = query(request, WaitQuery).timeout
        if jobs.existing_job(job).finished_at is None and (parked := park(request, timeout, wake.job(job))):
            return parked
        return reply(describe_job(jobs.get_job(self.caller, job)))


class Runs(Endpoint):
    @documented("list_runs", Page[RunInfo], query=RunQuery)
    def get(self, request: Request, job: int) -> HttpResponse:
        """Every attempt at every task, in order of dispatch."""
        wanted = query(request, RunQuery)
        runs = jobs.runs_of(jobs.existing_job(job).id, wanted.cursor, wanted.limit, wanted.task)
        return page([describe_run(run) for run in runs], runs[-1].id if runs else None, wanted.limit)


class History(Endpoint):
    @documented("job_history", Page[Step], query=Paging)
    def get(self, request: Request, job: int) -> HttpResponse:
        """Each step that the job and its tasks have taken."""
        wanted = query(request, Paging)
        steps = jobs.history(job, wanted.cursor, wanted.limit)
        return page(steps, steps[-1].id if steps else None, wanted.limit)


class Output(Endpoint):
    @documented("read_output", bytes, query=OutputQuery)
    def get(self, request: Request, job: int) -> HttpResponse:
        """A piece of the job's output. `X-Offset` says where it starts, and `X-Size` how long the file is."""
        wanted = query(request, OutputQuery)
        piece = output.read_output(self.caller, job, wanted.stream, wanted.task, wanted.offset, wanted.length)
        headers = {"X-Offset": piece.offset, "X-Size": piece.size}
        return HttpResponse(piece.data, "application/octet-stream", headers=headers)


class Resubmit(Endpoint):
    @documented("resubmit", Submitted, Resubmission, status=201, idempotent=True)
    def post(self, request: Request, job: int) -> HttpResponse:
        """Submit a copy, perhaps changed, perhaps of an array's failed tasks alone."""
        wanted, key = body(request, Resubmission), request.META.get("HTTP_IDEMPOTENCY_KEY")
        copy = alteration.resubmit(
            self.caller, job, lambda spec: changed_spec(spec, wanted.changes), wanted.failed_only, key
        )
        return reply(copy, 201)


urlpatterns = [
    path("jobs", Jobs.as_view()),
    path("jobs/preview", Preview.as_view()),
    path("jobs/<int:job>", Job.as_view()),
    path("jobs/<int:job>/wait", Wait.as_view()),
    path("jobs/<int:job>/runs", Runs.as_view()),
    path("jobs/<int:job>/history", History.as_view()),
    path("jobs/<int:job>/output", Output.as_view()),
    path("jobs/<int:job>/resubmit", Resubmit.as_view()),
]

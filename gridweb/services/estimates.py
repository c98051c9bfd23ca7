"""A waiting job's place in line and when it should start, or why that cannot be known."""

import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dispatch.forecasts import MOST_CATEGORIES, NEW_JOB, Answer, forecaster
from gridweb.jobs.demands import demand_for
from gridweb.jobs.rows import JobRow
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.policy_words import moment
from gridweb.scheduler.types import Explanation, Prospects, Sooner
from gridweb.services.submission import preview

Certainty = Literal["now", "expected", "rough", "later", "unknown", "pending"]
CERTAINTIES = """`now`: in the next cycle. `expected`: if each job runs for as long as it said, and none arrives.
`rough`: the same, with nearby ends taken together. `later`: after `start`, where the forecast stopped.
`unknown`: the summary says why. `pending`: ask again in a moment."""
OUT_OF_LINE = {
    "held": "it joins the line when it is released",
    "dependent": "it joins the line when the jobs that it waits for have ended",
    "deferred": "it joins the line at the time that it was given",
    "error": "it joins the line when its error is cleared",
}


class Estimate(msgspec.Struct):
    certainty: Annotated[Certainty, Meta(description=CERTAINTIES)]
    summary: str
    start: Annotated[float | None, Meta(description="Of an array, that of its next task.")] = None
    place: Annotated[int | None, Meta(description="In line, from 1. Null if it is in none, or far back.")] = None
    behind: Annotated[int | None, Meta(description="With no `place`: more jobs than this are ahead.")] = None
    sooner: Annotated[list[Sooner], Meta(description="In a dry run: lesser requests that would start now.")] = []

    @property
    def place_text(self) -> str:
        if self.place:
            return f"Number {self.place:,} in line."
        return f"Behind at least {self.behind:,} jobs." if self.behind else ""


class DryRun(Explanation):
    estimate: Estimate | None = None  # unless it can never run


PENDING = Estimate("pending", "Its start is being worked out.")


def estimate(job: JobRow, why: Explanation | None) -> Estimate | None:
    """`why` is the job's reason for waiting. A job that does not wait, or can never run, has no estimate."""
    if why is None or why.standing == "never":
        return None
    if not job.progress.eligible:
        return _unknown(OUT_OF_LINE[why.standing])
    if job.demand.immediate:
        return _immediate(why)
    answer = forecaster.ask()
    return _read(answer, job.id, why) if answer and job.id <= answer.last_job else PENDING


def dry_run(caller: Caller, spec: JobSpec) -> DryRun:
    """`preview`, with when the job would start if it were submitted now, and what would start sooner."""
    why = preview(caller, spec)
    if why.standing == "never":
        return DryRun(**asdict(why))
    spec = checked(spec)
    if expected := _without_waiting_in_line(spec, why):
        return DryRun(**asdict(why), estimate=expected)
    if not (answer := forecaster.ask(demand_for(current(), caller.account, spec))):
        return DryRun(**asdict(why), estimate=PENDING)
    expected = replace(_read(answer, NEW_JOB, why), sooner=answer.sooner)
    if why.standing == "runnable" and answer.prospects and expected.certainty not in ("now", "pending"):
        why = replace(why, standing="busy", summary="It waits for room: what is free is kept for jobs ahead of it.")
    return DryRun(**asdict(why), estimate=expected)


def _without_waiting_in_line(spec: JobSpec, why: Explanation) -> Estimate | None:
    bars = {
        "held": spec.hold,
        "dependent": spec.has_predecessors,
        "deferred": (spec.start_after or 0) > time.time(),
    }
    if bar := next((standing for standing, applies in bars.items() if applies), None):
        return _unknown(OUT_OF_LINE[bar])
    return _immediate(why) if spec.immediate else None


def _immediate(why: Explanation) -> Estimate:
    if why.standing == "runnable":
        return Estimate("now", "It should start now.", time.time())
    return Estimate("unknown", "With -now y it does not wait: it is turned away.")


def _read(answer: Answer, job: int, why: Explanation) -> Estimate:
    if not (prospects := answer.prospects):
        return _unknown(f"the waiting jobs ask for more than {MOST_CATEGORIES:,} different things")
    place = prospects.places.get(job)
    behind = len(prospects.places) if place is None and not prospects.all_placed else None
    return replace(_when(prospects, job, why), place=place, behind=behind)


def _when(prospects: Prospects, job: int, why: Explanation) -> Estimate:
    start = prospects.starts.get(job)
    if start == prospects.made_at:
        return Estimate("now", "It should start now.", start)
    if start is not None and start < prospects.exact_until:
        return Estimate("expected", f"It should start at {moment(start)}.", start)
    if start is not None:
        return Estimate("rough", f"It should start at roughly {moment(start)}.", start)
    if (horizon := prospects.horizon) is not None:
        text = f"It should start after {moment(horizon)}; too much is ahead of it to see further."
        return Estimate("later", text, horizon)
    if why.standing != "limited" and prospects.all_placed and job not in prospects.places:
        return PENDING  # it has joined the line since
    return _unknown(_obstacle(prospects, why))


def _obstacle(prospects: Prospects, why: Explanation) -> str:
    if why.standing == "unavailable":
        return "nothing says when the queues that it needs will take jobs again"
    if endless := prospects.endless:
        job = min((endless[name] for name in why.candidates if name in endless), default=min(endless.values()))
        return f"it waits for jobs that give no run time (h_rt) or have outlived it, such as job {job}"
    return "it would still wait when every job has ended, for a load value or a queue that takes no jobs now"


def _unknown(reason: str) -> Estimate:
    return Estimate("unknown", f"Its start cannot be known: {reason}.")

"""Which jobs and tasks a request means, and what became of each."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.jobs import crowds, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.errors import Conflict, Denied, NotFound, Refusal
from gridweb.language.patterns import is_literal, matches
from gridweb.language.ranges import TaskSet
from gridweb.language.validation import check_patterns
from gridweb.services.permissions import is_operator

UNFINISHED_STATES = "state IN ('waiting', 'held', 'error', 'running')"

Effect = Literal[
    "deleted",
    "killing",
    "dying",
    "rescheduling",
    "changed",
    "unchanged",
    # The rest are refusals.
    "unknown_job",
    "unknown_task",
    "denied",
    "not_running",
    "not_rerunnable",
]
DONE = {
    "deleted": "was deleted",
    "killing": "is being killed",
    "dying": "was being killed already",
    "rescheduling": "is being killed, and will run again",
    "changed": "was changed",
    "unchanged": "was so already",
}
REFUSED: dict[Effect, tuple[type[Refusal], str]] = {
    "unknown_job": (NotFound, "does not exist, or has finished"),
    "unknown_task": (NotFound, "has no such unfinished task"),
    "denied": (Denied, "is someone else's"),
    "not_running": (Conflict, "is not running"),
    "not_rerunnable": (Conflict, "is not rerunnable"),
}


class Target(NamedTuple):
    job: str  # an id, or a name or a pattern
    tasks: list[range] | None = None


class Outcome(msgspec.Struct, gc=False):
    target: Target
    effect: Effect
    job: JobRow | None = None
    tasks: TaskSet = NONE  # those concerned
    run: RunRow | None = None  # if it is about one run

    @property
    def message(self) -> str:
        subject = f"job {self.job.id if self.job else self.target.job}"
        if self.job and self.job.is_array and self.tasks and self.tasks != self.job.progress.tasks:
            subject += f".{self.tasks}"
        return f"{subject} {DONE.get(self.effect) or REFUSED[self.effect][1]}"

    @property
    def refusal(self) -> Refusal | None:
        return REFUSED[self.effect][0](self.message) if self.effect in REFUSED else None


class Chosen(msgspec.Struct, gc=False):
    """Unfinished tasks that the caller may change."""

    target: Target
    job: JobRow
    tasks: TaskSet
    runs: list[RunRow]  # of the live ones

    def outcome(self, effect: Effect, tasks: TaskSet | None = None) -> Outcome:
        return Outcome(self.target, effect, self.job, tasks or self.tasks)

    def run_outcome(self, effect: Effect, run: RunRow) -> Outcome:
        return Outcome(self.target, effect, self.job, self.tasks.of([run.task]), run)


Action = Callable[[Ledger, Chosen], Iterable[Outcome]]


def act(
    caller: Caller, targets: Sequence[Target], users: Collection[str], action: Action, own_names: bool = False
) -> list[Outcome]:
    """Apply an action in one transaction, only to jobs of `users` if any are given.

    Without users, a name or a pattern means the caller's own jobs; for an operator anyone's, unless `own_names`.
    """
    check_patterns((target.job for target in targets), "jobs")
    outcomes: list[Outcome] = []
    with changing(caller) as ledger:
        privileged = is_operator(caller)
        for target in targets:
            anyone = (privileged and not own_names) or rows.job_number(target.job) is not None
            jobs = ledger.adopt(unfinished(target.job, users or ["*" if anyone else caller.name]))
            jobs = [job for job in jobs if job.finished_at is None]
            if not jobs:
                outcomes.append(Outcome(target, "unknown_job"))
            live = live_runs_of(jobs)
            for job in jobs:
                tasks = job.progress.unfinished
                if target.tasks is not None:
                    tasks = tasks.within(target.tasks)
                if not (privileged or job.owner == caller.name):
                    outcomes.append(Outcome(target, "denied", job))
                elif not tasks:
                    outcomes.append(Outcome(target, "unknown_task", job))
                else:
                    runs = (
                        [ledger.adopt_run(run) for run in live[job.id] if run.task in tasks] if job.id in live else []
                    )
                    outcomes += action(ledger, Chosen(target, job, tasks, runs))
    return outcomes


def unfinished(reference: str, users: Collection[str]) -> list[JobRow]:
    """These users' jobs with this id or name. Names and users may be patterns."""
    if (number := rows.job_number(reference)) is not None:
        return owned_by(rows.jobs_where(f"id = %s AND {rows.UNFINISHED}", number), users)
    if is_literal(reference):
        return owned_by(rows.unfinished_named(reference), users)
    jobs = unfinished_of(users)
    return jobs if reference == "*" else [job for job in jobs if matches(reference, job.name)]


def unfinished_of(users: Collection[str], only_running: bool = False) -> list[JobRow]:
    """In order of id. Users may be patterns; if none is, nobody else's jobs are read."""
    states = "state = 'running'" if only_running else UNFINISHED_STATES
    if all(is_literal(user) and user.isprintable() for user in users):
        return crowds.jobs_among(f"INDEXED BY job_by_owner_and_state WHERE owner IN ({{}}) AND {states}", set(users))
    return owned_by(crowds.jobs(f"WHERE {states if only_running else rows.UNFINISHED}"), users)


def live_runs_of(jobs: list[JobRow]) -> dict[int, list[RunRow]]:
    with_runs = {tasks for tasks in {job.tasks for job in jobs} if Progress.parse(tasks).live}
    return rows.live_runs([job.id for job in jobs if job.tasks in with_runs])


def owned_by(jobs: list[JobRow], users: Collection[str]) -> list[JobRow]:
    if "*" in users:
        return jobs
    owners = {owner for owner in {job.owner for job in jobs} if any(matches(user, owner) for user in users)}
    return [job for job in jobs if job.owner in owners]

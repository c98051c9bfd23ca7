"""Which jobs and tasks a request means, and what became of each."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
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
    """Unfinished tasks that the caller may change, of jobs with the same progress. One with live tasks is alone."""

    target: Target
    jobs: list[JobRow]
    tasks: TaskSet
    runs: list[RunRow]  # of the live ones

    @property
    def job(self) -> JobRow:
        """It stands for them all."""
        return self.jobs[0]

    def outcomes(self, effect: Effect, tasks: TaskSet | None = None) -> list[Outcome]:
        target, tasks = self.target, tasks or self.tasks
        return [Outcome(target, effect, job, tasks) for job in self.jobs]

    def run_outcome(self, effect: Effect, run: RunRow) -> Outcome:
        return Outcome(self.target, effect, self.job, self.tasks.of([run.task]), run)


Action = Callable[[Ledger, Chosen], Iterable[Outcome]]


def act(
    caller: Caller, targets: Sequence[Target], users: Collection[str], action: Action, own_names: bool = False
) -> list[Outcome]:
    """Apply an action, in one transaction, to all that `choose` finds."""
    with changing(caller) as ledger:
        return outcomes_of(choose(ledger, caller, targets, users, own_names), partial(action, ledger))


def outcomes_of(choices: Iterable[Chosen | Outcome], action: Callable[[Chosen], Iterable[Outcome]]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for choice in choices:
        outcomes += action(choice) if isinstance(choice, Chosen) else [choice]
    return outcomes


def choose(
    ledger: Ledger, caller: Caller, targets: Sequence[Target], users: Collection[str], own_names: bool = False
) -> Iterator[Chosen | Outcome]:
    """What the targets mean, or why each is refused. Only jobs of `users`, if any are given.

    Without users, a name or a pattern means the caller's own jobs; for an operator anyone's, unless `own_names`.
    """
    check_patterns((target.job for target in targets), "jobs")
    privileged = is_operator(caller)
    numbers = [rows.job_number(target.job) for target in targets]
    numbered = ledger.jobs({number for number in numbers if number is not None})
    live = live_runs_of(list(numbered.values()))
    for target, number in zip(targets, numbers, strict=True):
        if number is None:
            jobs = ledger.adopt(unfinished(target.job, users or ["*" if privileged and not own_names else caller.name]))
            live |= live_runs_of(jobs)
        else:
            jobs = owned_by([numbered[number]], users or ["*"]) if number in numbered else []
        if not (jobs := [job for job in jobs if job.finished_at is None]):
            yield Outcome(target, "unknown_job")
        for (owner, _, _), group in groupby(jobs, attrgetter("owner", "is_array", "tasks")):
            alike = list(group)
            progress = alike[0].progress
            tasks = progress.unfinished if target.tasks is None else progress.unfinished.within(target.tasks)
            if not (privileged or owner == caller.name):
                yield from (Outcome(target, "denied", job) for job in alike)
            elif not tasks:
                yield from (Outcome(target, "unknown_task", job) for job in alike)
            elif not progress.live:
                yield Chosen(target, alike, tasks, [])
            else:
                for job in alike:
                    runs = [ledger.adopt_run(run) for run in live.get(job.id, ()) if run.task in tasks]
                    yield Chosen(target, [job], tasks, runs)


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

"""Finds the jobs that a job's -hold_jid options name."""

import time
from collections.abc import Iterable

from gridweb.jobs import rows
from gridweb.jobs.dependencies import CONDITIONS, Kind
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import ONLY_TASK, Progress
from gridweb.jobs.rows import JobRow
from gridweb.language.errors import Invalid
from gridweb.language.patterns import is_literal, matches
from gridweb.language.ranges import TaskSet
from gridweb.language.spec import JobSpec

FIELDS = {Kind.END: "after", Kind.SUCCESS: "after_success", Kind.FAILURE: "after_failure", Kind.TASKS: "after_tasks"}
# Every other writer waits while a request is stored.
MAX_LINKS, MAX_COMPARISONS = 200_000, 2_000_000
ADVICE = "name only the last job of a chain, by its id"


class Finder:
    """For one transaction. A name or a pattern means the owner's unfinished jobs, this transaction's among them."""

    def __init__(self, ledger: Ledger, owner: str) -> None:
        self._ledger, self._owner = ledger, owner
        self._stored: dict[str, list[JobRow]] = {}  # by name
        self._added: dict[str, list[JobRow]] = {}
        self._has_all = False
        self._links = self._comparisons = 0

    def add(self, job: JobRow) -> None:
        """No query finds a new job yet."""
        self._added.setdefault(job.name, []).append(job)

    def find(self, job: JobRow, spec: JobSpec, kind: Kind) -> list[JobRow]:
        """A job that does not exist holds nothing back."""
        field = FIELDS[kind]
        if not (given := getattr(spec, field)):
            return []
        numbers = {reference: rows.job_number(reference) for reference in map(str, given)}
        found = self._ledger.jobs({number for number in numbers.values() if number is not None} - {job.id})
        if kind in (Kind.SUCCESS, Kind.FAILURE) and (unknown := numbers.keys() - map(str, found)):
            raise Invalid(f'denied: job "{min(unknown)}" does not exist', field)
        for pattern in (reference for reference, number in numbers.items() if number is None):
            for name in self._names(pattern, field):
                found |= {other.id: other for jobs in (self._stored, self._added) for other in jobs.get(name, ())}
        found.pop(job.id, None)
        self._links += len(found)
        if self._links > MAX_LINKS:
            raise Invalid(f"one request may make jobs wait for others {MAX_LINKS} times at most; {ADVICE}", field)
        for other in found.values() if kind == Kind.TASKS else ():
            _check_ranges(job, other)
        return list(found.values())

    def _names(self, pattern: str, field: str) -> list[str]:
        if is_literal(pattern):
            if pattern not in self._stored and not self._has_all:
                own = (job for job in rows.unfinished_named(pattern) if job.owner == self._owner)
                self._stored[pattern] = self._ledger.adopt(own)
            return [pattern]
        if not self._has_all:
            self._stored, self._has_all = {}, True
            for job in self._ledger.adopt(rows.jobs_where(f"{rows.UNFINISHED} AND +owner = %s", self._owner)):
                self._stored.setdefault(job.name, []).append(job)
        self._comparisons += len(self._stored) + len(self._added)
        if self._comparisons > MAX_COMPARISONS:
            raise Invalid(f"one request may hold patterns against {MAX_COMPARISONS} names at most; {ADVICE}", field)
        return [name for name in (*self._stored, *self._added) if matches(pattern, name)]


def foresee(
    owner: str, spec: JobSpec, tasks: TaskSet = ONLY_TASK, kinds: Iterable[Kind] = FIELDS
) -> list[tuple[Kind, JobRow]]:
    """The predecessors that have ended the wrong way for a job yet to be submitted. Refuses what submitting would."""
    ledger = Ledger(time.time(), owner)  # only read through, and never flushed
    job = JobRow(0, owner, spec.name or "", spec.tasks is not None, "", ledger.now, 0, Progress(tasks, tasks).text)
    finder = Finder(ledger, owner)
    return [
        (kind, other)
        for kind in kinds
        for other in finder.find(job, spec, kind)
        if kind in CONDITIONS and other.finished_at is not None and other.state != CONDITIONS[kind]
    ]


def _check_ranges(job: JobRow, other: JobRow) -> None:
    if other.finished_at is not None:
        return
    if other.is_array and not job.is_array:
        raise Invalid('Can only specify "-hold_jid_ad" option with an array job (using "-t" option)', "after_tasks")
    ours, theirs = job.progress.tasks, other.progress.tasks
    last = max(ours.edges[-1] - ours.step, theirs.edges[-1] - theirs.step)
    if (
        job.is_array != other.is_array
        or ours.edges[0] != theirs.edges[0]
        or last >= min(ours.edges[-1], theirs.edges[-1])
    ):
        message = "must have the same range of sub-tasks as the dependent array job specified with -hold_jid_ad"
        raise Invalid(f"This array job {message}", "after_tasks")

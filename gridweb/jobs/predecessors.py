"""Finds the jobs that a job's -hold_jid options name."""

from collections.abc import Mapping

from gridweb.jobs import rows
from gridweb.jobs.dependencies import Kind
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import JobRow
from gridweb.language.errors import Invalid
from gridweb.language.patterns import is_literal, matches
from gridweb.language.spec import JobSpec

FIELDS = {Kind.END: "after", Kind.SUCCESS: "after_success", Kind.FAILURE: "after_failure", Kind.TASKS: "after_tasks"}


def find(ledger: Ledger, job: JobRow, spec: JobSpec, kind: Kind, added: Mapping[str, list[JobRow]]) -> list[JobRow]:
    """A name or a pattern means the owner's unfinished jobs. A job that does not exist holds nothing back.

    `added` has this transaction's new jobs by name, since no query finds them yet.
    """
    field = FIELDS[kind]
    references = dict.fromkeys(map(str, getattr(spec, field)))
    if not references:
        return []
    ids = {number for reference in references if (number := rows.job_number(reference)) is not None}
    found = ledger.jobs(ids - {job.id})
    if (
        kind in (Kind.SUCCESS, Kind.FAILURE)
        and len(found) < len(references)
        and (unknown := {*references} - {*map(str, found)})
    ):
        raise Invalid(f'denied: job "{min(unknown)}" does not exist', field)
    for pattern in (reference for reference in references if rows.job_number(reference) is None):
        if is_literal(pattern):
            candidates = ledger.adopt(rows.unfinished_named(pattern)) + added.get(pattern, [])
        else:
            candidates = ledger.adopt(rows.jobs_where(f"{rows.UNFINISHED} AND +owner = %s", job.owner)) + ledger.added
        for other in candidates:
            if other.owner == job.owner and other.id != job.id and matches(pattern, other.name):
                found[other.id] = other
    if kind == Kind.TASKS:
        for other in found.values():
            _check_ranges(job, other)
    return list(found.values())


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

"""The usual slips: what a job may ask for, but its author can hardly have meant."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.jobs import predecessors, rows
from gridweb.jobs.dependencies import Kind
from gridweb.language.errors import Invalid
from gridweb.language.spec import JobSpec
from gridweb.services.targets import unfinished

LEAST_BYTES, LEAST_SECONDS = 2**20, 60
CHECKED_PREDECESSORS = 20
BARE_NUMBER = re.compile(r"[0-9]{1,30}(\.[0-9]*)?")
UNEXPANDED = re.compile(r"\$(?!HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)(\w+|\{\w+\}|\([^)]*\))")
PATH_OPTIONS = {"workdir": "-wd", "stdin": "-i", "stdout": "-o", "stderr": "-e"}
CONDITION_OPTIONS = {Kind.SUCCESS: "-hold_jid_ok", Kind.FAILURE: "-hold_jid_fail"}
FOREIGN_LINE = re.compile(r"^#(SBATCH|PBS|BSUB)\s", re.MULTILINE)
MISPLACED_LINE = re.compile(r"^(?:[ \t]+#\$|# \$|\$#)[ \t]+-[A-Za-z].*", re.MULTILINE)


class Slip(msgspec.Struct):
    field: str  # of the job's specification
    message: str


def find_slips(caller: Caller, spec: JobSpec) -> list[Slip]:
    """Ask before submitting, or a job could be taken for its own predecessor."""
    return _slips(caller.name, spec)


def new_slips(owner: str, before: JobSpec, after: JobSpec) -> list[Slip]:
    """Those that a change brings."""
    known = _slips(owner, before)
    return [slip for slip in _slips(owner, after) if slip not in known]


def _slips(owner: str, spec: JobSpec) -> list[Slip]:
    waits = *_in_predecessors(owner, spec), *_in_conditions(owner, spec)
    return [*_in_resources(spec), *_in_paths(spec), *waits, *_in_script(spec)]


def _in_resources(spec: JobSpec) -> Iterator[Slip]:
    for field in "resources", "soft_resources":
        for name, value in getattr(spec, field).items():
            attribute = current().attributes.get(name)
            if not (attribute and BARE_NUMBER.fullmatch(str(value)) and float(value)):
                continue
            if attribute.type == "MEMORY" and float(value) < LEAST_BYTES:
                unit = "G" if float(value) < 1000 else "M"
                yield Slip(field, f"{name}={value} has no unit, so it means {value} bytes. Did you mean {value}{unit}?")
            if attribute.type == "TIME" and float(value) < LEAST_SECONDS:
                yield Slip(field, f"{name}={value} means {value} seconds. For hours, write {value}:00:00.")


def _in_paths(spec: JobSpec) -> Iterator[Slip]:
    for field, flag in PATH_OPTIONS.items():
        if found := UNEXPANDED.search(getattr(spec, field) or ""):
            advice = "Only $HOME, $USER, $JOB_ID, $JOB_NAME, $HOSTNAME and $TASK_ID are, without braces."
            if "pwd" in found[1].lower():
                advice = "Use -cwd, or write the directory out."
            yield Slip(field, f"{found[0][:80]} is not replaced in {flag}, since no shell reads it. {advice}")


def _in_predecessors(owner: str, spec: JobSpec) -> Iterator[Slip]:
    for field, flag in ("after", "-hold_jid"), ("after_tasks", "-hold_jid_ad"):
        for reference in map(str, getattr(spec, field)[:CHECKED_PREDECESSORS]):
            number = rows.job_number(reference)
            if number is None and not unfinished(reference, [owner]):
                yield Slip(field, f"{flag} {reference} matches none of your unfinished jobs, so nothing is waited for.")
            elif number is not None and not rows.jobs_by_id([number]):
                yield Slip(field, f"{flag} {reference} names no job, so nothing is waited for.")


def _in_conditions(owner: str, spec: JobSpec) -> Iterator[Slip]:
    with suppress(Invalid):  # no slip: the job is refused
        for kind, other in predecessors.foresee(owner, spec, kinds=CONDITION_OPTIONS)[:CHECKED_PREDECESSORS]:
            ended = "was deleted" if other.state == "deleted" else f"has {other.state}"
            message = f"{CONDITION_OPTIONS[kind]} {other.id} names a job that {ended}, so this one is deleted at once."
            yield Slip(predecessors.FIELDS[kind], message)


def _in_script(spec: JobSpec) -> Iterator[Slip]:
    if found := FOREIGN_LINE.search(spec.script or ""):
        yield Slip(
            "script", f"#{found[1]} lines are another scheduler's, and only comments here. Options begin with #$."
        )
    if found := MISPLACED_LINE.search(spec.script or ""):
        yield Slip("script", f'"{found[0].strip()[:80]}" is not read, since its line does not begin with #$.')

"""Deleting, holding, suspending and rescheduling jobs, whole or task by task."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dispatch.leases import is_rerunnable
from gridweb.jobs import control, rows, transitions
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import NONE, HoldKind
from gridweb.language.errors import Denied
from gridweb.services.permissions import is_manager, is_operator, require_manager
from gridweb.services.targets import Chosen, Outcome, Target, act
from gridweb.services.verification import check_allowed

Targets = Sequence[Target]
Users = Collection[str]
USER_HOLD: tuple[HoldKind] = ("user_hold",)


def delete(caller: Caller, targets: Targets, users: Users = (), force: bool = False) -> list[Outcome]:
    """With `force`, a run ends at once, and its host kills what is left when it next listens."""
    if force:
        require_manager(caller)

    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        if waiting := chosen.job.progress.waiting & chosen.tasks:
            transitions.withdraw_alike(ledger, chosen.jobs, waiting)
        if force:
            control.abandon(ledger, chosen.runs)
        for run in chosen.runs:
            yield chosen.run_outcome("deleted" if force else "dying" if run.ending == "delete" else "killing", run)
            control.kill(ledger, run, "delete")
        if waiting:  # Grid Engine tells of these last
            yield from chosen.outcomes("deleted", waiting)

    return act(caller, targets, users, action, own_names=True)


def set_holds(
    caller: Caller, targets: Targets, users: Users = (), kinds: Collection[HoldKind] = USER_HOLD, on: bool = True
) -> list[Outcome]:
    """A hold keeps a task from starting, and leaves a running one alone."""
    for kind, role, allowed in ("system_hold", "manager", is_manager), ("operator_hold", "operator", is_operator):
        if kind in kinds and not allowed(caller):
            raise Denied(f'denied: "{caller.name}" must be {role} to {"set" if on else "remove"} {role} hold')
    check_allowed({"h"})

    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        before, tasks = chosen.job.progress, chosen.tasks
        holds = {
            kind: getattr(before, kind) | tasks if on else (getattr(before, kind) - tasks) or NONE for kind in kinds
        }
        changed = NONE
        for kind in kinds:
            changed |= tasks - getattr(before, kind) if on else tasks & getattr(before, kind)
        if changed:
            ledger.set_progress_of(chosen.jobs, replace(before, **holds))
            detail = transitions.describe(chosen.job, tasks, ", ".join(kinds).replace("_", " "))
            ledger.record_each(chosen.jobs, "held" if on else "released", detail)
        yield from chosen.outcomes("changed" if changed else "unchanged", changed)

    return act(caller, targets, users, action)


def set_suspended(caller: Caller, targets: Targets, users: Users = (), on: bool = True) -> list[Outcome]:
    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        if not chosen.runs:
            yield from chosen.outcomes("not_running")
        for run in chosen.runs:
            yield chosen.run_outcome("changed" if control.set_suspension(ledger, run, "s", on) else "unchanged", run)

    return act(caller, targets, users, action)


def reschedule(caller: Caller, targets: Targets, users: Users = (), force: bool = False) -> list[Outcome]:
    """Kill runs and let their tasks wait again. With `force`, also those that are not rerunnable."""

    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        if not chosen.runs:
            yield from chosen.outcomes("not_running")
            return
        spec = rows.spec_of(chosen.job.id)
        for run in chosen.runs:
            if run.ending == "delete":
                yield chosen.run_outcome("not_running", run)
            elif force or is_rerunnable(current(), spec, run):
                control.kill(ledger, run, "reschedule")
                yield chosen.run_outcome("rescheduling", run)
            else:
                yield chosen.run_outcome("not_rerunnable", run)

    return act(caller, targets, users, action)


def clear_error(caller: Caller, targets: Targets, users: Users = ()) -> list[Outcome]:
    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        for job in chosen.jobs:
            cleared = transitions.clear_error(ledger, job, chosen.tasks)
            yield Outcome(chosen.target, "changed" if cleared else "unchanged", job, cleared or chosen.tasks)

    return act(caller, targets, users, action)

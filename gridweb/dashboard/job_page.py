"""One job: why it waits or how it ended, its tasks, its output, what it used and what it is chained to."""

import os
import time
from typing import NamedTuple

import msgspec
from django.http import QueryDict
from django.utils.html import format_html_join

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard import graph, job_form
from gridweb.dashboard.charts import Series, chart
from gridweb.dashboard.live import live_page
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context
from gridweb.dashboard.templatetags.dashboard import duration, moment, size
from gridweb.dashboard.templatetags.jobs import run_state, state_of
from gridweb.jobs.progress import HoldKind, Progress
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.errors import NotFound
from gridweb.services import estimates, jobs, pe_tasks, sharing, structure, usage
from gridweb.services.jobs import Job, TaskId
from gridweb.services.output import Stream
from gridweb.services.permissions import is_manager, is_operator, may_change_job
from gridweb.services.reasons import why_waiting
from gridweb.services.usage import Allowance, Limit

GRID_TASKS, NAMED_FAILURES, STEPS, ARRAY_STEPS, SCRIPT_CHARACTERS = 500, 5, 40, 10, 20_000
CONDITIONS = {
    "after": "After",
    "after_success": "If these succeed",
    "after_failure": "If these fail",
    "after_tasks": "Task by task after",
}


class JobQuery(msgspec.Struct, forbid_unknown_fields=True):
    task: TaskId | None = None  # whose output and use are shown; the grid turns to the page that has it


class Gauge(NamedTuple):
    label: str
    used: str
    of: str = ""
    percent: int | None = None


@live_page("jobs/job.html", "jobs/job_live.html", wake.job, every=5)
def job_page(caller: Caller, query: QueryDict, job_id: int) -> Context:
    job = jobs.get_job(caller, job_id)
    row, spec, why = job.row, job.spec, why_waiting(job.row)
    task = asked(query, JobQuery).task or row.progress.tasks.edges[0]
    if task not in row.progress.tasks:
        raise NotFound(f"job {job_id} has no task {task}")
    attempts = jobs.runs_of(job_id, task=task)
    run = attempts[-1] if attempts else None
    most_steps = ARRAY_STEPS if row.is_array else STEPS
    steps = jobs.history(job_id, limit=most_steps + 1, newest_first=True)
    return {
        "job": row,
        "spec": spec,
        "is_open": job.is_open,
        "submitted_from": job.submission.host,
        "state": _state(job) if row.state == "running" else state_of(row, why),
        "why": why,
        "estimate": estimates.estimate(row, why),
        "priority": sharing.priority_of(row),
        "task": task,
        "run": run,
        "streams": _streams(run) if run and job.is_open else [],
        "variables": sorted(spec.env.items()),
        "steps": steps[:most_steps][::-1],
        "has_earlier_steps": len(steps) > most_steps,
        "command": job_form.command_text(spec)[:SCRIPT_CHARACTERS],
        "script": (spec.script or "")[:SCRIPT_CHARACTERS],
        "script_is_cut": len(spec.script or "") > SCRIPT_CHARACTERS,
        "may": _permitted(caller, job),
        "grid": _grid(row, task) if row.is_array else None,
        "use": _use(row, run) if run and run.started_at else None,
        "shares": pe_tasks.shares(run),
        "may_enter": bool(run and run.state == "running" and not run.ending and caller.name == row.owner),
        "graph": graph.drawing(structure.dependency_graph(job_id)),
        "conditions": [(label, getattr(spec, field)) for field, label in CONDITIONS.items() if getattr(spec, field)],
    }


def _state(job: Job) -> str:
    """A running array is suspended or stopping only if all of its live tasks are."""
    states = {run_state(live) for live in job.runs if live.state != "finished"}
    return states.pop() if len(states) == 1 else "running"


def _streams(run: RunRow) -> list[tuple[Stream, str, str]]:
    output, errors = run.output_path("stdout"), run.output_path("stderr")
    streams: list[tuple[Stream, str, str | None]] = [("stdout", "Output", output), ("stderr", "Errors", errors)]
    if output == errors:
        streams = [("stdout", "Output and errors", output)]
    return [(stream, label, path) for stream, label, path in streams if path and path != os.devnull]


def _permitted(caller: Caller, job: Job) -> Context:
    """Which buttons are worth showing. The services decide what is allowed."""
    progress, operator = job.row.progress, is_operator(caller)
    if not progress.unfinished or not may_change_job(caller, job.row.owner):
        return {}
    live = [run for run in job.runs if run.state != "finished" and not run.ending]
    holds: dict[HoldKind, bool] = {"user_hold": True, "operator_hold": operator, "system_hold": is_manager(caller)}
    return {
        "control": True,
        "hold": bool(progress.waiting - progress.user_hold),
        "release": [(kind, kind.replace("_", " ")) for kind, may in holds.items() if may and getattr(progress, kind)],
        "suspend": any("s" not in run.suspension for run in live),
        "resume": any("s" in run.suspension for run in live),
        "clear": bool(progress.error),
    }


def _grid(job: JobRow, chosen: int) -> Context:
    tasks = job.progress.tasks
    position = len(tasks.within([range(1, chosen)]))
    start = position - position % GRID_TASKS
    first = _nth_task(job.progress, start)
    states = structure.task_states(job, first, GRID_TASKS)
    cell = '<a href="?task={0}" class="{1}" title="Task {0}: {1}" tabindex="-1"{2}></a>'
    cells = ((one.task, one.state, " data-chosen" * (one.task == chosen)) for one in states)
    return {
        "cells": format_html_join("", cell, cells),
        "first": first,
        "last": states[-1].task,
        "earlier": _nth_task(job.progress, start - GRID_TASKS) if start else None,
        "later": _nth_task(job.progress, start + GRID_TASKS) if start + GRID_TASKS < len(tasks) else None,
        "failures": structure.failed_runs(job, first, NAMED_FAILURES),
    }


def _nth_task(progress: Progress, position: int) -> int:
    for piece in progress.tasks.ranges():
        if position < len(piece):
            break
        position -= len(piece)
    return piece[position]


def _use(job: JobRow, run: RunRow) -> Context:
    allowed, points = usage.allowance(job, run), usage.run_use(run.job_id, run.task)
    times = [point.at for point in points]
    cpu = [Series("Cores busy", "busy", [point.cores for point in points])]
    cpu.append(Series("Slots granted", "off", [allowed.slots] * len(points), is_limit=True))
    memory = [Series("Resident", "wait", [point.rss for point in points])]
    if allowed.virtual:
        memory.append(Series("Virtual", "busy", [point.vmem for point in points]))
    for limit in filter(None, (allowed.resident, allowed.virtual)):
        memory.append(Series(limit.name, "off", [limit.amount] * len(points), is_limit=True))
    charts = [("CPU", chart(times, *cpu)), ("Memory", chart(times, *memory, unit="bytes"))]
    measured_at = run.ended_at or (times[-1] if times else None)
    return {"gauges": _gauges(run, allowed, measured_at), "charts": charts if points else []}


def _gauges(run: RunRow, allowed: Allowance, measured_at: float | None) -> list[Gauge]:
    used, seconds = run.usage, (run.ended_at or time.time()) - (run.started_at or 0)
    shown = duration(seconds) if run.ended_at else moment(run.started_at, "elapsed")
    most = allowed.run_time.amount if allowed.run_time else None
    gauges = [_gauge("Run time", shown, seconds, most, duration(most))]
    if "cpu" in used and measured_at:
        offered = (measured_at - (run.started_at or 0)) * allowed.slots
        slots = "1 slot" if allowed.slots == 1 else f"{allowed.slots} slots"
        gauges.append(_gauge("CPU time", duration(used["cpu"]), used["cpu"], offered, slots))
    if peak := used.get("maxrss") or used.get("ru_maxrss", 0) * 1024:
        gauges.append(_memory_gauge("Peak memory", peak, allowed.resident))
    if allowed.virtual and (peak := used.get("maxvmem", 0)):
        gauges.append(_memory_gauge("Peak virtual memory", peak, allowed.virtual))
    return gauges


def _memory_gauge(label: str, peak: float, limit: Limit | None) -> Gauge:
    if limit is None:
        return Gauge(label, size(peak))
    return _gauge(label, size(peak), peak, limit.amount, f"{size(limit.amount)} {limit.name}")


def _gauge(label: str, shown: str, used: float, most: float | None, most_shown: str) -> Gauge:
    return Gauge(label, shown, most_shown, round(100 * used / most)) if most and most > 0 else Gauge(label, shown)

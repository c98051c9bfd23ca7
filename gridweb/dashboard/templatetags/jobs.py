"""`{% load jobs %}`: a job's state and needs, shown alike on every page."""

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst

from gridweb.cluster.current import current
from gridweb.dashboard.templatetags.dashboard import badge
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.validation import slots_text
from gridweb.scheduler.types import Demand, Explanation
from gridweb.scheduler.wording import show

register = template.Library()

LOOKS = {  # the tone and the icon
    "waiting": ("wait", "clock"),
    "held": ("warn", "hand-stop"),
    "error": ("bad", "alert-triangle"),
    "running": ("busy", "player-play"),
    "succeeded": ("good", "circle-check"),
    "failed": ("bad", "circle-x"),
    "deleted": ("off", "circle-minus"),
    # Finer than a job's stored state.
    "starting": ("busy", "circle-dashed"),
    "stopping": ("off", "player-stop"),
    "suspended": ("warn", "player-pause"),
    "dependent": ("wait", "link"),
    "deferred": ("wait", "calendar"),
    "never runs": ("bad", "ban"),
    "rescheduled": ("warn", "repeat"),
    "retried": ("warn", "repeat"),
    # The other standings of an Explanation.
    "runnable": ("good", "circle-check"),
    "busy": ("wait", "clock"),
    "limited": ("wait", "clock"),
    "unavailable": ("warn", "alert-triangle"),
    "never": ("bad", "ban"),
}
STEP_NAMES = {"pending": "Submitted", "transferring": "Sent", "running": "Started", "finished": "Ended"}
STANDINGS = {"never": "never runs", "dependent": "dependent", "deferred": "deferred"}


@register.filter
def state_of(job: JobRow, detail: RunRow | Explanation | None = None) -> str:
    """A key of LOOKS. `detail` is why it waits, or its run."""
    if isinstance(detail, RunRow) and job.state == "running":
        return run_state(detail)
    if isinstance(detail, Explanation) and job.state != "running":
        return STANDINGS.get(detail.standing, job.state)
    return job.state


@register.filter
def run_state(run: RunRow) -> str:
    if outcome := run.outcome:
        return outcome.fate
    if run.ending:
        return "stopping"
    return "suspended" if run.suspension else "starting" if run.state == "transferring" else "running"


@register.filter
def as_badge(state: str) -> str:
    return badge(state, *LOOKS[state])


@register.filter
def tone(state: str) -> str:
    return LOOKS[state][0]


@register.filter
def symbol(state: str) -> str:
    return LOOKS[state][1]


@register.filter
def in_brief(why: Explanation) -> str:
    """Beside a badge, the cause is enough: "It waits for room: it needs..." becomes "Needs..."."""
    cause = why.summary.partition(": ")[2] or why.summary
    return str(capfirst(cause.removeprefix("it ").removeprefix("It is ").removeprefix("It ").removesuffix(".")))


@register.filter
def step_name(kind: str) -> str:
    return STEP_NAMES.get(kind, kind.capitalize())


@register.filter
def task_counts(progress: Progress) -> list[tuple[str, int]]:
    error = progress.waiting & progress.error
    held = (progress.waiting & (progress.held | progress.blocked)) - error
    counts = {"succeeded": progress.succeeded, "failed": progress.failed, "deleted": progress.deleted}
    counts |= {"running": len(progress.live), "error": len(error), "held": len(held)}
    counts["waiting"] = len(progress.waiting) - len(error) - len(held)
    return [(state, count) for state, count in counts.items() if count]


@register.filter
def task_bar(progress: Progress) -> str:
    counts = task_counts(progress)
    parts = [(tone(state), f"{100 * count / len(progress.tasks):.1f}") for state, count in counts if state != "waiting"]
    return format_html(
        '<span class="bar" role="img" aria-label="{0}" title="{0}">{1}</span>',
        ", ".join(f"{count:,} {state}" for state, count in counts),
        format_html_join("", '<span class="tone-{}" style="width:{}%"></span>', parts),
    )


@register.filter
def tasks_done(progress: Progress) -> str:
    return f"{len(progress.tasks) - len(progress.unfinished):,} of {len(progress.tasks):,}"


@register.filter
def wallclock(run: RunRow) -> float | None:
    return run.ended_at - run.started_at if run.ended_at and run.started_at else None


@register.filter
def needs(demand: Demand) -> list[str]:
    """Each request in a word or two."""
    known = current().attributes

    def requests(pairs: tuple[tuple[str, float | str], ...]) -> list[str]:
        return [f"{name}={show(known[name], value) if name in known else value}" for name, value in pairs]

    hard = [f"{demand.pe} {slots_text(demand.pe_slots)}"] if demand.pe else []
    hard += [f"checkpoints by {demand.checkpoint}"] if demand.checkpoint else []
    hard += [*demand.queues, *(f"master {queue}" for queue in demand.master_queues), *requests(demand.hard)]
    return hard + [f"{wish} (soft)" for wish in (*demand.soft_queues, *requests(demand.soft))]

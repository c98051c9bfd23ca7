"""One history under one or two configurations, and the tables that compare them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from gridweb.cluster import directory
from gridweb.cluster.checks import check
from gridweb.cluster.inventory import Draft, Inventory
from gridweb.cluster.resolved import Configuration
from gridweb.moving import folders
from gridweb.moving.progress import progress
from gridweb.replay.engine import Replay
from gridweb.replay.figures import Figures, Waits, figures_of, recorded_waits
from gridweb.replay.hosts import Hosts
from gridweb.replay.traces import Job

USERS_SHOWN, REASONS_SHOWN = 15, 3
WAITS = {"Mean wait": "mean", "Median wait": "median", "95% started within": "percentile_95", "Longest wait": "longest"}


class Comparison(msgspec.Struct):
    jobs: int
    recorded_waits: Waits | None
    replays: dict[str, Figures]  # "present", and perhaps "proposed"


def with_directory(base: Inventory, path: Path, foreign: bool) -> tuple[Inventory, list[str]]:
    """What applying or importing it would leave, and notes on what was not read."""
    files, notes = folders.read(path)
    draft = Draft(base)
    reader = directory.Reader(draft, foreign)
    reader.read(files)
    reader.check()
    check(draft)
    return draft.objects, notes + reader.notes


def compare(jobs: Sequence[Job], configurations: Mapping[str, Configuration], reports: Mapping[str, str]) -> Comparison:
    replays = {}
    for name, configuration in configurations.items():
        replay = Replay(configuration, Hosts(configuration, reports), jobs)
        with progress(f"Replaying, {name:8}", len(jobs)) as advance:
            replay.play(advance)
        replays[name] = figures_of(replay)
    return Comparison(len(jobs), recorded_waits(jobs), replays)


def lines(comparison: Comparison) -> Iterator[str]:
    replays, recorded = comparison.replays, comparison.recorded_waits

    def row(label: str, show: Callable[[Any], str], figure: Callable[[Figures], Any], was: str = "") -> list[str]:
        values = [figure(each) for each in replays.values()]
        return [label, was, *("-" if value is None else show(value) for value in values), *_change(values)]

    def wait(label: str, name: str) -> list[str]:
        was = _time(getattr(recorded, name)) if recorded else ""
        return row(label, _time, lambda each: each.waits and getattr(each.waits, name), was)

    yield from _table(
        ["", "recorded", *replays, *["change"] * (len(replays) > 1)],
        row("Slots", str, lambda each: each.slots),
        row("Jobs that ran", str, lambda each: each.ran, str(comparison.jobs)),
        row("  cut short by h_rt", str, lambda each: each.cut_short),
        row("Jobs that never ran", str, lambda each: sum(each.never_ran.values())),
        *(wait(label, name) for label, name in WAITS.items()),
        row("Mean slowdown", "{:.2f}".format, lambda each: each.slowdown),
        row("Slots in use", "{:.1%}".format, lambda each: each.use),
        row("All done after", _time, lambda each: each.span),
        row("Fairness (1 is even)", "{:.2f}".format, lambda each: each.fairness),
    )
    yield from _users(replays)
    for name, figures in replays.items():
        if figures.never_ran:
            yield from ("", f"Never ran, {name}:")
            yield from (f"{count:8}  {reason}" for reason, count in list(figures.never_ran.items())[:REASONS_SHOWN])


def _users(replays: Mapping[str, Figures]) -> Iterator[str]:
    owners = list(dict.fromkeys(owner for figures in replays.values() for owner in figures.users))
    if not owners:
        return
    body = []
    for owner in owners[:USERS_SHOWN]:
        own = [figures.users.get(owner) for figures in replays.values()]
        waits = (_time(each.mean_wait) if each else "-" for each in own)
        shares = (f"{each.contested_share:.1%}" if each and each.contested_share is not None else "-" for each in own)
        body.append([owner, str(max(each.jobs for each in own if each)), *waits, *shares])
    yield ""
    titles = [title for title in ("mean wait", "share") for _ in replays]
    yield from _table(["", "", *titles], ["User", "jobs", *replays, *replays], *body)
    if len(owners) > USERS_SHOWN:
        yield f"and {len(owners) - USERS_SHOWN} lighter users, whom --json lists"


def _change(values: Sequence[float | None]) -> list[str]:
    before, after = values[0], values[-1]
    change = round(after / before - 1, 2) if before and after is not None else 0
    return [f"{change:+.0%}" if change else ""] * (len(values) > 1)


def _time(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _table(*rows: list[str]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        yield "   ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()

"""Load and suspend thresholds. A queue instance is in *alarm* while a value is past one of its thresholds."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gridweb.language.values import Complex
from gridweb.scheduler.layout import GLOBAL, Column, Mask
from gridweb.scheduler.sources import HOLDS, Comparison, Source, Sources, fold
from gridweb.scheduler.wording import notation, show


class Threshold(NamedTuple):
    """One attribute's thresholds, against one source at one level."""

    attribute: Complex
    source: Source
    level: int
    values: Column
    passes: Comparison
    limits: Column  # for each instance


class Alarms:
    def __init__(self, sources: Sources, settings: Sequence[Mapping[str, float | str]], suspending: bool) -> None:
        """`settings` has each instance's thresholds. Jobs are suspended only for load that was really reported."""
        self.layout = layout = sources.layout
        self.settings = settings
        self.kind = "suspend" if suspending else "load"
        self.thresholds: list[Threshold] = []
        self.unknown: dict[str, Mask] = {}  # a load threshold on a value that nobody gives is an alarm too
        for name in sorted({name for each in settings for name in each} & layout.cluster.complexes.keys()):
            attribute = layout.cluster.complexes[name]
            for source in sources.of(attribute):
                limits = np.array([_limit(attribute, source, each.get(name)) for each in settings])
                values = source.base if suspending and source.kind == "l" else source.current
                passes = HOLDS[attribute.relation]
                self.thresholds += [Threshold(attribute, source, at, values, passes, limits) for at in source.levels]
            unknown = np.array([name in each for each in settings])
            unknown &= ~layout.under(sources.defined(sources.of(attribute)))
            if not suspending and unknown.any():
                self.unknown[name] = unknown
        self.moving = [threshold for threshold in self.thresholds if threshold.source.moves]
        self.move_everywhere = any(threshold.level == GLOBAL for threshold in self.moving)

    def past(self, threshold: Threshold) -> Mask:
        mask: Mask = threshold.passes(threshold.values.take(self.layout.places_at[threshold.level]), threshold.limits)
        return mask

    def raised(self) -> Mask:
        mask = np.zeros(len(self.settings), bool)
        for each in (*map(self.past, self.thresholds), *self.unknown.values()):
            mask |= each
        return mask

    def raised_by_placement(self, index: int) -> bool:
        places = self.layout.places[index]
        for _, _, level, values, passes, limits in self.moving:
            if passes(values.item(places[level]), limits.item(index)):
                return True
        return False

    def reasons(self, index: int) -> tuple[str, ...]:
        found = [
            f"no value for the {self.kind} threshold on {name}" for name, mask in self.unknown.items() if mask[index]
        ]
        for attribute, source, level, values, passes, limits in self.thresholds:
            place = self.layout.places[index][level]
            if passes(values[place], limits[index]):
                adjusted = (
                    " with load adjustments" if source.kind == "l" and values[place] != source.base[place] else ""
                )
                limit = show(attribute, self.settings[index][attribute.name])
                value = notation(attribute, source, level, values.item(place))
                found.append(f"alarm {value}{adjusted} {self.kind}-threshold={limit}")
        return tuple(found)


def _limit(attribute: Complex, source: Source, setting: float | str | None) -> float:
    if isinstance(setting, str):
        return source.words.get(fold(attribute, setting), -1) if source.words else math.nan
    return math.nan if setting is None else setting

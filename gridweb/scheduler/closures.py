"""Queue instances that close by themselves: by their calendar, or while a superior queue on their host is busy."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridweb.language.configuration.calendars import Calendar
from gridweb.scheduler.layout import QUEUE, Column, Layout, Mask
from gridweb.scheduler.stock import SCALE, Pool
from gridweb.scheduler.wording import counted

CALENDAR_LETTERS = {"off": "D", "suspended": "C"}


class Closure(NamedTuple):
    letter: str  # as qstat shows it
    instances: Mask
    why: str


class Closures:
    def __init__(self, layout: Layout, slots: Pool) -> None:
        self.layout = layout
        self.slots = slots
        self.calendars: defaultdict[str, Mask] = defaultdict(layout.mask)
        self.inferiors: dict[int, list[tuple[int, int]]] = {}  # by superior instance: threshold, subordinate instance
        pairs: defaultdict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
        for index, instance in enumerate(layout.instances):
            if instance.calendar:
                self.calendars[instance.calendar][index] = True
            for queue, given in instance.subordinates.items():
                if (inferior := layout.indexes.get((queue, instance.host))) is not None:
                    threshold = given or max(instance.slots, 1)
                    self.inferiors.setdefault(index, []).append((threshold, inferior))
                    pairs[instance.queue, threshold].append((index, inferior))
        self._pairs = {key: np.array(each).T for key, each in pairs.items()}

    def used(self) -> Column:
        """The slots that are taken in each instance."""
        return (self.slots.capacity - self.slots.left)[self.layout.first_instance :]

    def at(self, now: float) -> Iterator[Closure]:
        for name, instances in self.calendars.items():
            calendar = self.layout.cluster.calendars[name]
            if (state := calendar.state_at(now)) in CALENDAR_LETTERS:
                yield Closure(CALENDAR_LETTERS[state], instances, _calendar_words(calendar, state, now))
        for (queue, threshold), (superiors, inferiors) in self._pairs.items():
            if suspended := inferiors[self.used()[superiors] >= threshold].tolist():
                why = f"suspended while {queue} has {counted(threshold, 'slot')} or more in use on its host"
                yield Closure("S", self.layout.mask(suspended), why)

    def suspended_by(self, index: int) -> list[int]:
        """The instances that this one suspends as it stands."""
        used = self.slots.used[self.layout.places[index][QUEUE]] // SCALE
        return [inferior for threshold, inferior in self.inferiors.get(index, ()) if used >= threshold]


def _calendar_words(calendar: Calendar, state: str, now: float) -> str:
    change = calendar.next_change(now)
    until = f" until {change:%Y-%m-%d %H:%M:%S %Z}" if change else ""
    return f'{"disabled" if state == "off" else state} by the calendar "{calendar.name}"{until}'

"""Turns jobs away without a search, which counts when thousands wait that all ask for different amounts.

Room only shrinks during a pass. So the most that any instance had of something is a ceiling for the rest of that pass.
"""

import math

import numpy as np

from gridweb.scheduler.layout import Layout, Mask
from gridweb.scheduler.shapes import EXCEEDS, OUT, Shape, as_array
from gridweb.scheduler.sources import Source


class Ceilings:
    """For shapes that need only one instance. Those that may use the same instances share their ceilings."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._ceilings: dict[bytes, dict[Source, float]] = {}
        self._measured_at: dict[tuple[bytes, Source], int] = {}

    def rule_out(self, shape: Shape) -> bool:
        if shape.slots and (ceilings := self._ceilings.get(shape.misses)):
            for need in shape.needs:
                if need.fails is EXCEEDS and need.total(shape.slots) > ceilings.get(need.source, math.inf):
                    return True
        return False

    def learn(self, shape: Shape, usable: Mask, starts: int) -> None:
        """From a shape that has found no room, after so many starts in this pass."""
        if not shape.slots:
            return
        if shape.misses not in self._ceilings:  # there may be no second shape that would gain by them
            self._ceilings[shape.misses] = {}
            return
        for need in shape.needs:
            if self._measured_at.get(key := (shape.misses, need.source)) != starts:
                self._measured_at[key] = starts
                eligible = usable & (as_array(shape.misses) != OUT)
                self._ceilings[shape.misses][need.source] = self._most(need.source, eligible)

    def _most(self, source: Source, instances: Mask) -> float:
        offered = np.full(len(instances), math.inf)
        for places in self._layout.places_at:
            np.fmin(offered, source.current[places], out=offered)
        return float(offered.max(where=instances, initial=-math.inf))

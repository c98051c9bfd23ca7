"""Advance reservations. Their jobs hold room like any other; what they leave of a reservation is kept from the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from gridweb.scheduler.layout import Column
from gridweb.scheduler.stock import SCALE, Draw, Pool, Stock
from gridweb.scheduler.types import Grant, Window

Amounts = Counter[tuple[Pool, int]]  # units, by pool and place


class Advance:
    def __init__(self, stock: Stock) -> None:
        self.stock = stock
        self.windows: dict[int, Window] = {}
        self._granted: dict[int, Amounts] = {}
        self._used: defaultdict[int, Amounts] = defaultdict(Counter)

    def set(self, windows: Iterable[Window]) -> None:
        self.windows = {window.id: window for window in windows}
        self._granted = {id: self._amounts(window.grant) for id, window in self.windows.items()}

    def _amounts(self, grant: Grant) -> Amounts:
        amounts: Amounts = Counter()
        for pool, place, units in self.stock.draws(grant):
            amounts[pool, place] += units
        return amounts

    def post(self, id: int, grant: Grant, sign: int) -> None:
        if sign > 0:
            self._used[id] += self._amounts(grant)
        else:
            self._used[id] -= self._amounts(grant)

    def granted(self, id: int) -> list[Draw]:
        return _as_draws(self._granted[id])

    def unused(self, id: int) -> list[Draw]:
        return _as_draws(self._granted[id] - self._used[id])

    def room(self, pool: Pool, draws: list[Draw]) -> Column:
        """What these draws make up of a pool. A parallel environment that was not reserved is open to all."""
        own = [(place, units) for each, place, units in draws if each is pool]
        if not own and pool in self.stock.pes.values():
            return pool.capacity
        column = pool.capacity * 0
        for place, units in own:
            column[place] += units / SCALE
        return column

    def free(self, pool: Pool, draws: list[Draw]) -> Column:
        """The same, less what is held by a job that should have ended before the reservation began."""
        return np.minimum(self.room(pool, draws), pool.left)

    def is_open(self, id: int, now: float) -> bool:
        return id in self.windows and self.windows[id].start <= now < self.windows[id].end


def _as_draws(amounts: Amounts) -> list[Draw]:
    return [(pool, place, units) for (pool, place), units in amounts.items()]

"""A table of sums over finished runs, kept behind the jobs' history.

A counter holds the last event that has been added in. The runs that ended after it count as rows of their own, so a
total is exact at any moment.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from django.db import transaction

from gridweb.database import sql
from gridweb.database.dialect import GREATEST, LEAST, among_few, total
from gridweb.jobs.rows import event_batch_end, last_event

BATCH = 20_000  # events in one transaction
ENDED_AFTER = "SELECT run_id FROM jobs_event WHERE kind = 'finished' AND id >"
MERGES = {
    "total": "{1}.{0} + excluded.{0}",
    "min": LEAST + "({1}.{0}, excluded.{0})",
    "max": GREATEST + "({1}.{0}, excluded.{0})",
}

Folds = Mapping[str, Literal["total", "min", "max"]]


class Tally:
    """`runs` is a table to select from, with each run's `id`, keys and figures. `rows` is one with the exact sums."""

    def __init__(self, table: str, counter: str, runs: str, keys: Sequence[str], figures: Folds) -> None:
        self._table, self._counter, self._columns = table, counter, (*keys, *figures)
        columns, grouping = sql.quoted(self._columns), sql.quoted(keys)
        added = f"(SELECT coalesce(max(value), 0) FROM database_counter WHERE name = '{counter}')"
        not_added = f"SELECT {columns} FROM {runs} WHERE {among_few('id', f'{ENDED_AFTER} {added}')}"
        self.rows = f"(SELECT {columns} FROM {table} UNION ALL {not_added}) sums"
        folded = (total(name) if fold == "total" else f"{fold}({name})" for name, fold in figures.items())
        self._batch = f"""
            SELECT {grouping}, {",".join(folded)}
            FROM {runs} WHERE {among_few("id", f"{ENDED_AFTER} %s AND id <= %s")} GROUP BY {grouping}
        """
        merged = ",".join(f"{name} = {MERGES[fold].format(name, table)}" for name, fold in figures.items())
        self._merge = f"ON CONFLICT ({grouping}) DO UPDATE SET {merged}"

    def add_up(self) -> None:
        last = last_event()
        while (added := self.added()) < last:
            count = min(event_batch_end(added, BATCH), last) - added
            new = sql.select(self._batch, [added, added + count])  # before the transaction, which writers wait for
            with transaction.atomic():
                if self.added() == added:
                    sql.insert(self._table, self._columns, new, self._merge)
                    sql.advance(self._counter, count)

    def added(self) -> int:
        return sql.counters().get(self._counter, 0)

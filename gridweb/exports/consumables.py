"""The use of consumables as it was at each event, replayed from the runs' grants."""

from collections.abc import Iterator

from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.hosts import GLOBAL
from gridweb.jobs import rows
from gridweb.scheduler.layout import Layout
from gridweb.scheduler.stock import REAL_MEMORY, SCALE, Stock
from gridweb.scheduler.types import Grant

LIVE_AFTER = f"""
    SELECT id FROM jobs_run WHERE {rows.LIVE}
    UNION SELECT run_id FROM jobs_event WHERE id > %s AND kind = 'finished'
    EXCEPT SELECT run_id FROM jobs_event WHERE id > %s AND kind = 'transferring'
"""


class Consumables:
    def __init__(self, configuration: Configuration, everything: bool, event: int) -> None:
        """As they were just after this event; all of them, or only those among the report variables."""
        self._configuration, self._everything = configuration, everything
        self._stock = Stock(Layout(configuration.cluster))
        for run in rows.runs_by_id([run for (run,) in sql.select(LIVE_AFTER, [event, event])]).values():
            self._stock.post("", run.grant, 1)

    def post(self, grant: Grant, sign: int) -> Iterator[tuple[str, str, str]]:
        """Book a run (1) or release it (-1). Yields the queue, if any, the host and the values where that shows."""
        self._stock.post("", grant, sign)
        places: dict[int, tuple[str, str]] = {}
        for part in grant.parts:
            names = ("", GLOBAL), ("", part.host), (part.queue, part.host)
            places |= zip(self._stock.layout.locate(part.queue, part.host), names, strict=True)
        changed = {"slots", *(use.name for use in grant.uses)}
        for place, (queue, host) in places.items():
            wanted = self._stock.pools if self._everything else report_variables(self._configuration, host)
            pools = {name: self._stock.pools.get(name) for name in wanted if name != REAL_MEMORY}
            told = {
                name: f"{name}={pool.used[place] / SCALE:f}={pool.limits[place] / SCALE:f}"
                for name, pool in pools.items()
                if pool and pool.limits[place] >= 0  # not NaN, which it is where it is not offered
            }
            if not changed.isdisjoint(told):
                yield queue, host, ",".join(told.values())


def report_variables(configuration: Configuration, host: str) -> tuple[str, ...]:
    """A host's own list replaces the global host's."""
    return configuration.report_variables.get(host) or configuration.report_variables.get(GLOBAL, ())

"""The cluster's slots and waiting jobs over time, kept more coarsely the further back they go."""

from collections import Counter
from typing import Literal

import msgspec
from django.db import transaction

from gridweb.database import sql
from gridweb.dispatch.mirror import up_to_date
from gridweb.scheduler.model import Cluster

Period = Literal["hour", "day", "week", "month"]
PERIODS: dict[Period, tuple[int, int]] = {  # the step and the length, in seconds
    "hour": (10, 3600),
    "day": (300, 86400),
    "week": (1800, 7 * 86400),
    "month": (7200, 30 * 86400),
}
SUMS = "samples", "slots", "used", "waiting"


class ClusterPoint(msgspec.Struct):
    """Averages over the step that begins at `at`."""

    at: int
    slots: float
    used: float
    waiting: float  # jobs


def record(now: float) -> None:
    with up_to_date() as mirror:
        cluster, grants = mirror.configuration.cluster, [grant for _, grant, _ in mirror.live.values()]
    ((waiting,),) = sql.select("SELECT count(*) FROM jobs_job WHERE state = 'waiting'")
    figures = 1, _capacity(cluster), sum(grant.slots for grant in grants), waiting
    added = ",".join(f"{column} = usage_clusteruse.{column} + excluded.{column}" for column in SUMS)
    with transaction.atomic():
        samples = [(step, int(now // step) * step, *figures) for step, _ in PERIODS.values()]
        sql.insert("usage_clusteruse", ("step", "at", *SUMS), samples, f"ON CONFLICT (step, at) DO UPDATE SET {added}")
        for step, length in PERIODS.values():
            sql.select("DELETE FROM usage_clusteruse WHERE step = %s AND at < %s", [step, now - length])


def _capacity(cluster: Cluster) -> int:
    """Queues that share a host give no more slots than the host allows."""
    by_host: Counter[str] = Counter()
    for instance in cluster.instances:
        by_host[instance.host] += instance.slots
    limits = (cluster.hosts[host].offer.values.get("slots", slots) for host, slots in by_host.items())
    return int(sum(min(slots, float(limit)) for slots, limit in zip(by_host.values(), limits, strict=True)))


def points(period: Period) -> list[ClusterPoint]:
    averages = ",".join(f"round(1.0 * {column} / samples, 1)" for column in SUMS[1:])
    statement = f"SELECT at, {averages} FROM usage_clusteruse WHERE step = %s ORDER BY at"
    return [ClusterPoint(*row) for row in sql.select(statement, [PERIODS[period][0]])]

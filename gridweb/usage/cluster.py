"""The cluster's slots and waiting jobs over time, kept more coarsely the further back they go."""

from typing import Literal

import msgspec
from django.db import transaction

from gridweb.cluster.capacity import usable_slots
from gridweb.database import sql
from gridweb.dispatch.mirror import up_to_date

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
    figures = 1, sum(usable_slots(cluster, cluster.instances).values()), sum(grant.slots for grant in grants), waiting
    added = ",".join(f"{column} = usage_clusteruse.{column} + excluded.{column}" for column in SUMS)
    with transaction.atomic():
        samples = [(step, int(now // step) * step, *figures) for step, _ in PERIODS.values()]
        sql.insert("usage_clusteruse", ("step", "at", *SUMS), samples, f"ON CONFLICT (step, at) DO UPDATE SET {added}")
        for step, length in PERIODS.values():
            sql.execute("DELETE FROM usage_clusteruse WHERE step = %s AND at < %s", [step, now - length])


def points(period: Period) -> list[ClusterPoint]:
    averages = ",".join(f"round(1.0 * {column} / samples, 1)" for column in SUMS[1:])
    statement = f"SELECT at, {averages} FROM usage_clusteruse WHERE step = %s ORDER BY at"
    return [ClusterPoint(*row) for row in sql.select(statement, [PERIODS[period][0]])]

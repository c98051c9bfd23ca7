"""Jobs with equal demands share a category. Its id is a digest of the demand, so a cached one is never stale."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from gridweb.database import sql
from gridweb.scheduler.types import Demand

CACHED = 100_000


def _encode(demand: Demand) -> bytes:
    return msgspec.json.encode(demand)


@lru_cache(maxsize=1024)
def category_of(demand: Demand) -> int:
    return int.from_bytes(hashlib.blake2b(_encode(demand), digest_size=8).digest(), signed=True)


def store(demands: Iterable[Demand]) -> None:
    rows = [(category_of(demand), _encode(demand).decode(), demand.project or "") for demand in set(demands)]
    sql.insert("jobs_category", ("id", "demand", "project"), rows, "ON CONFLICT DO NOTHING")


@lru_cache(maxsize=CACHED)
def demand_of(category: int) -> Demand:
    ((text,),) = sql.select("SELECT demand FROM jobs_category WHERE id = %s", [category])
    return msgspec.json.decode(text, type=Demand)

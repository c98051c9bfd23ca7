"""Jobs with equal demands share a category. Its id is a digest of the demand, so a cached one is never stale."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from gridweb.database import sql
from gridweb.scheduler.types import Demand

CACHED = 100_000

_demands: dict[int, Demand] = {}


def _encode(demand: Demand) -> bytes:
    return msgspec.json.encode(demand)


@lru_cache(maxsize=1024)
def category_of(demand: Demand) -> int:
    return int.from_bytes(hashlib.blake2b(_encode(demand), digest_size=8).digest(), signed=True)


def store(demands: Iterable[Demand]) -> None:
    rows = [(category_of(demand), _encode(demand).decode(), demand.project or "") for demand in set(demands)]
    sql.insert("jobs_category", ("id", "demand", "project"), rows, "ON CONFLICT DO NOTHING")


def demand_of(category: int) -> Demand:
    return _demands.get(category) or demands_of([category])[category]


def demands_of(categories: Iterable[int]) -> dict[int, Demand]:
    """Reads all that are not cached at once, after which `demand_of` has them too."""
    known = {category: _demands.get(category) for category in categories}
    found = {category: demand for category, demand in known.items() if demand}
    if len(found) < len(known):
        stored = sql.select_among("SELECT id, demand FROM jobs_category WHERE id IN ({})", known.keys() - found.keys())
        found |= {category: msgspec.json.decode(text, type=Demand) for category, text in stored}
        if len(_demands) > CACHED + len(found):
            _demands.clear()
        _demands.update(found)
    return found

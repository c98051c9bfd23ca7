"""The configuration that unfinished jobs rely on."""

from functools import cached_property

from msgspec.json import decode

from gridweb.database import sql
from gridweb.database.dialect import json_list_of
from gridweb.jobs.categories import demands_of
from gridweb.jobs.rows import LIVE, UNFINISHED
from gridweb.scheduler.types import Demand, Grant

# Each gives one row, since at every row a busy thread can take the interpreter.
CATEGORIES = f"SELECT {json_list_of('DISTINCT category_id')} FROM jobs_job WHERE {UNFINISHED}"
GRANTS = f"SELECT {json_list_of('DISTINCT granted')} FROM jobs_run WHERE {LIVE}"


class Holdings:
    """It reads only what is asked for, and that once."""

    @cached_property
    def _demands(self) -> list[Demand]:
        return list(demands_of(decode(sql.select(CATEGORIES)[0][0])).values())

    @cached_property
    def _grants(self) -> list[Grant]:
        return [decode(text, type=Grant) for text in decode(sql.select(GRANTS)[0][0])]

    def running_queues(self) -> set[str]:
        return {part.queue for grant in self._grants for part in grant.parts}

    def running_hosts(self) -> set[str]:
        return {part.host for grant in self._grants for part in grant.parts}

    def pes(self) -> set[str]:
        return {demand.pe for demand in self._demands if demand.pe} | {grant.pe for grant in self._grants if grant.pe}

    def resources(self) -> set[str]:
        return {name for demand in self._demands for name, _ in demand.hard + demand.soft}

    def projects(self) -> set[str]:
        return {demand.project for demand in self._demands if demand.project}

    def checkpoints(self) -> set[str]:
        return {demand.checkpoint for demand in self._demands if demand.checkpoint}

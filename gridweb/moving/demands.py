"""What the job of an accounting record asked for. Nothing is refused, since the job has run."""

from collections.abc import Iterator
from functools import lru_cache

from gridweb.cluster.resolved import Configuration
from gridweb.jobs.demands import parse_requests
from gridweb.language.accounting import NOTHING, Record, requests_in
from gridweb.language.errors import Invalid
from gridweb.language.values import TEXT_TYPES
from gridweb.scheduler.types import Demand, Requests

CACHED = 100_000


class Demands:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._cached = lru_cache(CACHED)(self._make)

    def of(self, record: Record) -> Demand:
        """With the slots that it was granted, as its run time is known only for those."""
        return self._cached(
            record.owner, record.group, record.project, record.granted_pe, record.slots, record.category
        )

    def _make(self, owner: str, group: str, project: str, pe: str, slots: int, category: str) -> Demand:
        asked, parallel = requests_in(category), pe != NOTHING

        def listed(flag: str) -> tuple[str, ...]:
            return tuple(sorted(set(filter(None, asked.get(flag, "").split(",")))))

        def requests(flag: str) -> Requests:
            return tuple(sorted({name: value for each in listed(flag) for name, value in self._request(each)}.items()))

        return Demand(
            owner=owner,
            groups=(group,),
            project=None if project == NOTHING else project,
            hard=requests("-l"),
            soft=requests("-soft -l"),
            queues=listed("-q"),
            soft_queues=listed("-soft -q"),
            master_queues=listed("-masterq") if parallel else (),
            pe=asked.get("-pe", pe) if parallel else None,
            pe_slots=((max(slots, 1),) * 2,) if parallel else (),
            checkpoint=asked.get("-ckpt"),
        )

    def _request(self, entry: str) -> Iterator[tuple[str, float | str]]:
        """One that this cluster cannot read stays text, which no queue matches."""
        name, _, text = entry.partition("=")
        try:
            yield from parse_requests(self._configuration, {name: text or "TRUE"}, "")
        except Invalid:
            attribute = self._configuration.attributes.get(name)
            if not attribute or attribute.type not in TEXT_TYPES:
                yield name, text

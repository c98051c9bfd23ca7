"""How much less a job would have to ask for to start now. Each answer has been tried in a real pass."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from gridweb.language.values import Complex
from gridweb.scheduler.shapes import MEMORY_REQUESTS
from gridweb.scheduler.types import Demand, Grant, Sooner
from gridweb.scheduler.wording import counted, show

MINUTES = 1, 2, 5, 10, 15, 20, 30, 45, 60, 90
HOURS = 2, 3, 4, 6, 8, 12, 18, 24, 36, 48, 72, 96, 120, 168, 336
RUN_TIMES = *(60 * each for each in MINUTES), *(3600 * each for each in HOURS)
SIZES = tuple(times << power for power in range(27, 44) for times in (2, 3))
MOST_UNITS = 2**20

Trial = Callable[[Demand], Grant | None]


def lesser_requests(demand: Demand, complexes: Mapping[str, Complex], trial: Trial) -> Iterator[Sooner]:
    """One request is lowered at a time."""
    for name, asked in ({"h_rt": math.inf} | dict(demand.hard)).items():
        attribute = complexes.get(name)
        if attribute and not isinstance(asked, str) and (most := _most(demand, attribute, asked, trial)):
            value = show(attribute, most)
            yield Sooner(f"-l {name}={value}", f"With {name} up to {value}: now.")
    if demand.pe and (fewest := demand.pe_slots[0][0]) > 1:
        grant = trial(replace(demand, pe_slots=((1, fewest - 1),)))
        if grant and trial(replace(demand, pe_slots=((grant.slots, grant.slots),))):
            yield Sooner(f"-pe {demand.pe} {grant.slots}", f"With {counted(grant.slots, 'slot')}: now.")


def _most(demand: Demand, attribute: Complex, asked: float, trial: Trial) -> int | None:
    def waits(value: int) -> bool:
        hard = dict(demand.hard) | {attribute.name: float(value)}
        return not trial(replace(demand, hard=tuple(sorted(hard.items()))))

    steps = _steps(attribute)
    steps = steps[: bisect_left(steps, asked)]
    if not steps or waits(steps[0]):
        return None
    return steps[bisect_left(steps, True, lo=1, key=waits) - 1]


def _steps(attribute: Complex) -> Sequence[int]:
    """The round values that are worth suggesting."""
    if attribute.requestable == "NO" or attribute.relation != "<=":
        return ()
    if attribute.name == "h_rt":
        return RUN_TIMES
    if attribute.consumable == "NO" and attribute.name not in MEMORY_REQUESTS:
        return ()
    return SIZES if attribute.type == "MEMORY" else range(1, MOST_UNITS)

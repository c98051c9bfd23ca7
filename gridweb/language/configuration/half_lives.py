"""The sorts of usage that the share tree counts, and `halflife_decay_list`."""

import re

from gridweb.language.errors import Invalid

USAGES = ("cpu", "mem", "io")
ENTRY = re.compile(rf"({'|'.join(USAGES)})=(-1|[0-9]{{1,9}}(?:\.[0-9]*)?)")


def half_life_minutes(text: str) -> dict[str, float]:
    minutes = {}
    for entry in filter(None, re.split(r"[:,\s]", text)):
        if not (found := ENTRY.fullmatch(entry)):
            raise Invalid(f'"{entry}" is not like cpu=MINUTES, with one of {", ".join(USAGES)}')
        minutes[found[1]] = float(found[2])
    return minutes

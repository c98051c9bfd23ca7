"""Time series, as static/js/charts.js draws them."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Series(NamedTuple):
    label: str
    tone: str
    values: Sequence[float]
    is_limit: bool = False  # a dashed line, not an area


def chart(times: Sequence[float], *series: Series, unit: Literal["count", "bytes"] = "count") -> str:
    described = {"times": times, "series": [one._asdict() for one in series], "unit": unit}
    return json.dumps(described, separators=(",", ":"))

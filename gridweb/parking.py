"""Long polls that hold no thread: a view says what it waits for, and the server runs it again when that is woken."""

import math

from django.http import HttpRequest, HttpResponse

WAITED = "gridweb.waited"  # in META: the seconds since the request came


class Parked(HttpResponse):
    def __init__(self, topics: tuple[str, ...], seconds: float) -> None:
        super().__init__()
        self.topics, self.seconds = topics, seconds


def park(request: HttpRequest, seconds: float, *topics: str) -> Parked | None:
    """None once the request has waited that long, and the view must answer."""
    left = seconds - request.META.get(WAITED, math.inf)
    return Parked(topics, left) if left > 0 else None

"""The event stream."""

import time
from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb import wake
from gridweb.api.base import Endpoint, query, reply
from gridweb.api.schema import documented
from gridweb.parking import Parked, park
from gridweb.services.events import Event, EventFilter, read_events

PACE_SECONDS = 0.25


class EventQuery(EventFilter):
    timeout: Annotated[float, Meta(ge=0, le=3600, description="How many seconds to wait for the first event.")] = 0


class Events(msgspec.Struct):
    results: list[Event]
    next: Annotated[int, Meta(description="The `cursor` with which to go on, now or at any later time.")]
    caught_up: Annotated[bool, Meta(description="If not, ask again at once, even if there were no results.")]


class Stream(Endpoint):
    @documented("read_events", Events, query=EventQuery)
    def get(self, request: Request) -> HttpResponse:
        """What has happened to your jobs since the cursor, in order. Without one, where the stream stands now."""
        wanted = query(request, EventQuery)
        batch = read_events(self.caller, wanted)
        if batch.caught_up and not batch.events and wanted.cursor is not None:
            topics = list(map(wake.job, wanted.job)) or [wake.JOBS]
            if parked := park(request, wanted.timeout, *topics):
                # On a busy cluster, every change of anyone's job would have each reader look again.
                busy = not wanted.job and time.time() - batch.newest_at < PACE_SECONDS
                return Parked((), min(parked.seconds, PACE_SECONDS)) if busy else parked
        return reply(Events(batch.events, batch.next, batch.caught_up))


urlpatterns = [path("events", Stream.as_view())]

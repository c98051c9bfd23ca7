"""Pages that keep themselves up to date. One function says what such a page shows:

    @live_page("hosts/host.html", "hosts/host_live.html", wake.CLUSTER)
    def host(caller: Caller, query: QueryDict, name: str) -> Context:
        return {"host": queues.get_host(name)}

    path("hosts/<name>", host)

The first template extends base.html, and has `{{ live }}` where the second belongs. Whenever one of the topics is
woken, and at the latest after `every` seconds, the function runs again for each open page. If it returns something
new, the second template is rendered again and morphed into the page. So:

- Return fresh, plain data that compares by value. Pages with equal data share one rendering.
- The live template sees only that data: no request, no `caller`, no `is_manager`. Its buttons use `hx-post`, which
  takes the CSRF token from the body.
- Give rows an `id`, so that focus and ticks stay with them. `hx-morph-skip` keeps an element as it is.
- A topic may be a function of the URL's arguments, such as `wake.job`.
- A form that changes the query takes `{% include "parts/refilter.html" %}` as its attributes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import HttpResponse, HttpResponseNotAllowed
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from gridweb.dashboard.responses import Context, Visit, page, render

SOCKET_PREFIX = "/live"
Look = Callable[..., Context]
Topic = str | Callable[..., str]


@dataclass(frozen=True)
class LivePage:
    look: Look
    template: str
    live_template: str
    topics: tuple[Topic, ...]
    every: float

    def __call__(self, request: Visit, **arguments: Any) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return HttpResponseNotAllowed(["GET", "HEAD"])
        context = self.look(request.caller, request.GET, **arguments)
        region = format_html(
            '<div id="live" hx-ws:connect="{}{}" hx-swap="innerMorph">{}</div>',
            SOCKET_PREFIX,
            request.get_full_path(),
            mark_safe(render(self.live_template, context)),
        )
        return page(request, self.template, {**context, "live": region})

    @cached_property
    def has_own_topic(self) -> bool:
        return any(map(callable, self.topics))

    def topics_for(self, arguments: Mapping[str, Any]) -> set[str]:
        return {topic if isinstance(topic, str) else topic(*arguments.values()) for topic in self.topics}


def live_page(template: str, live_template: str, *topics: Topic, every: float = 20) -> Callable[[Look], LivePage]:
    return lambda look: LivePage(look, template, live_template, topics, every)

"""What base.html needs around every page."""

from typing import Any, NamedTuple

from django.http import HttpRequest

from gridweb.cluster.current import current
from gridweb.dashboard.responses import waiting_news
from gridweb.services.permissions import is_manager, is_operator


class Link(NamedTuple):
    label: str
    url: str
    icon: str


NAVIGATION = {
    "Work": [
        Link("Overview", "/", "layout-dashboard"),
        Link("Jobs", "/jobs", "list-details"),
        Link("Submit", "/submit", "send"),
        Link("Terminal", "/terminal", "terminal"),
        Link("History", "/history", "history"),
    ],
    "Cluster": [
        Link("Queues", "/queues", "stack-2"),
        Link("Hosts", "/hosts", "server"),
        Link("Timeline", "/timeline", "clock"),
        Link("Sharing", "/sharing", "calendar"),
        Link("Scheduler", "/scheduler", "arrows-shuffle"),
        Link("Configuration", "/config", "settings"),
        Link("Changes", "/changes", "git-commit"),
    ],
}


def frame(request: HttpRequest) -> dict[str, Any]:
    caller = getattr(request, "caller", None)
    return {
        "caller": caller,
        "is_manager": bool(caller and is_manager(caller)),
        "is_operator": bool(caller and is_operator(caller)),
        "navigation": NAVIGATION.items(),
        "section": "/" + request.path.split("/")[1],
        "simulated": current().settings.simulate_hosts,
        "news": waiting_news(request),
    }

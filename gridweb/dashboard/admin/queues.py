"""The cluster queues and their instances, and changing their states."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST
from msgspec import Meta

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.admin import places
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, toast
from gridweb.scheduler.wording import counted
from gridweb.services import occupancy, queues
from gridweb.services.queues import QueueAction, QueueInfo

DONE: dict[QueueAction, str] = {
    "drain": "Draining",
    "disable": "Disabled",
    "enable": "Enabled",
    "suspend": "Suspended",
    "resume": "Resumed",
    "clear": "Cleared the error of",
}


class Order(msgspec.Struct):
    action: QueueAction
    queues: Annotated[str, Meta(description="Patterns, apart by blanks.")]
    reason: str = ""


@live_page("admin/queues.html", "admin/queues_live.html", wake.CLUSTER, wake.JOBS)
def queue_list(caller: Caller, query: QueryDict) -> Context:
    instances, describe = queues.queue_instances(), places.describer(caller)
    by_queue = occupancy.by_queue(instances)
    shown, pager = paged([name for name in by_queue if places.passes(query, name, by_queue[name])], query)
    return {
        "whole": describe("the cluster", "*", instances),
        "queue_count": len(by_queue),
        "queues": [(describe(name, name, by_queue[name]), len(by_queue[name])) for name in shown],
        "pager": pager,
        "gauges": places.gauges(occupancy.stocks([(None, None)]))[0],
        "state_choices": places.state_choices(),
        **places.drain_rows(caller, instances),
    }


@live_page("admin/queue.html", "admin/queue_live.html", wake.CLUSTER, wake.JOBS)
def queue_page(caller: Caller, query: QueryDict, name: str) -> Context:
    instances = queues.instances_of(name)
    matching = [info for info in instances if places.passes(query, info.host, [info])]
    shown, pager = paged(matching, query)
    return {
        "whole": places.describer(caller)(name, name, instances),
        "map": places.heat_map({info.host: [info] for info in matching}),
        "instances": instance_rows(caller, shown),
        "pager": pager,
        "state_choices": places.state_choices(),
        **places.drain_rows(caller, instances),
    }


def instance_rows(
    caller: Caller, instances: Sequence[QueueInfo]
) -> list[tuple[QueueInfo, places.Place, list[places.Gauge]]]:
    describe, stocks = places.describer(caller), occupancy.stocks([(info.queue, info.host) for info in instances])
    return [
        (info, describe(info.name, info.name, [info]), gauges)
        for info, gauges in zip(instances, places.gauges(stocks), strict=True)
    ]


@require_POST
def change_state(request: Visit) -> HttpResponse:
    order = asked(request.POST, Order)
    changes = queues.change_state(request.caller, order.queues.split(), order.action, order.reason)
    names = [name for name, changed in changes if changed]
    if not names:
        return toast(f"Nothing changed: there was nothing to {order.action}.", "warning")
    return toast(f"{DONE[order.action]} {names[0] if len(names) == 1 else counted(len(names), 'queue instance')}.")

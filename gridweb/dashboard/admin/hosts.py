"""The execution hosts: all at a glance, one by one, and adding more."""

from typing import Literal, NamedTuple

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dashboard.admin import places
from gridweb.dashboard.admin.queues import instance_rows
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked, changed
from gridweb.dashboard.responses import Context, Visit, page
from gridweb.scheduler.wording import show
from gridweb.services import agents, occupancy, queues
from gridweb.services.queues import HostInfo

SHOWN_GROUPS, SHOWN_JOBS = 8, 100
MEASURES = {"slots": "Slots", "load": "Load", "memory": "Memory"}


class HostQuery(msgspec.Struct):
    group: str = ""
    by: Literal["slots", "load", "memory"] = "slots"


class Vitals(NamedTuple):
    """From a host's last report. What it has not reported, or not lately, is None."""

    load: float | None
    processors: float | None
    memory_free: float | None
    memory: float | None

    @classmethod
    def of(cls, host: HostInfo) -> "Vitals":
        values = (host.load.get(name) for name in ("load_avg", "num_proc", "mem_free", "mem_total"))
        return cls(*(value if host.heard and not isinstance(value, str) else None for value in values))

    @property
    def load_percent(self) -> int:
        return places.percent(self.load or 0, self.processors or 1)

    @property
    def memory_percent(self) -> int:
        if self.memory is None or self.memory_free is None:
            return 0
        return places.percent(self.memory - self.memory_free, self.memory)


@live_page("admin/hosts.html", "admin/hosts_live.html", wake.CLUSTER, wake.JOBS)
def host_list(caller: Caller, query: QueryDict) -> Context:
    wanted, describe = asked(query, HostQuery), places.describer(caller)
    everywhere, groups = occupancy.by_host(queues.queue_instances()), current().cluster.host_groups
    members = groups.get(wanted.group, ()) if wanted.group else everywhere
    hosts = {name: own for name, own in everywhere.items() if name in members and places.passes(query, name, own)}
    names, pager = paged(list(hosts), query)
    stocks = occupancy.stocks([(None, name) for name in names])
    return {
        "wanted": wanted,
        "any_host": bool(everywhere),
        "map": places.heat_map(hosts, _heat(wanted.by, list(hosts))),
        "measures": [(key, label, changed(query, by=key)) for key, label in MEASURES.items()],
        "hosts": [
            (describe(host.name, f"*@{host.name}", hosts[host.name]), Vitals.of(host), gauges)
            for host, gauges in zip(queues.execution_hosts(names), places.gauges(stocks), strict=True)
        ],
        "pager": pager,
        "group_names": sorted(groups),
        "searching": bool(query.get("search") or query.get("state")),
        "groups": [
            (describe(name, f"*@{name}", [info for host in own for info in everywhere.get(host, ())]), len(own))
            for name in ([wanted.group] if wanted.group in groups else sorted(groups)[:SHOWN_GROUPS])
            for own in [sorted(groups[name])]
        ],
        "state_choices": places.state_choices(),
        **places.drain_rows(caller, [info for own in hosts.values() for info in own]),
    }


def _heat(measure: str, names: list[str]) -> dict[str, int] | None:
    if measure == "slots":
        return None
    vitals = {host.name: Vitals.of(host) for host in queues.execution_hosts(names)}
    return {name: own.load_percent if measure == "load" else own.memory_percent for name, own in vitals.items()}


@live_page("admin/host.html", "admin/host_live.html", wake.CLUSTER, wake.JOBS)
def host_page(caller: Caller, query: QueryDict, name: str) -> Context:
    detail, complexes = occupancy.host_detail(name, SHOWN_JOBS), current().cluster.complexes
    host = detail.host
    return {
        "host": host,
        "detail": detail,
        "whole": places.describer(caller)(host.name, f"*@{host.name}", detail.instances),
        "vitals": Vitals.of(host),
        "gauges": places.gauges([detail.consumables])[0],
        "instances": instance_rows(caller, detail.instances),
        "load": {
            key: show(complexes[key], value) if key in complexes else value for key, value in sorted(host.load.items())
        },
        **places.drain_rows(caller, detail.instances),
    }


@require_POST
def join_command(request: Visit) -> HttpResponse:
    offer = agents.create_join_token(request.caller)
    return page(request, "admin/join.html", {"offer": offer, "command": f"gridweb-agent --join {offer.token}"})

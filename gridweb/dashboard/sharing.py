"""How near a user is to their quotas, the share tree's targets against its usage, and what is reserved."""

from typing import NamedTuple

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, toast
from gridweb.scheduler.model import filter_text
from gridweb.scheduler.wording import show
from gridweb.services import advance, sharing
from gridweb.services.permissions import is_manager
from gridweb.services.quotas import QuotaFilter, QuotaInfo, quotas

SHOWN_QUOTAS, SHOWN_NODES = 50, 500
NEAR = 80  # percent


class SharingQuery(msgspec.Struct):
    user: str = ""


class Nearness(NamedTuple):
    quota: QuotaInfo
    filters: str
    used: str
    allowed: str
    percent: int

    @classmethod
    def of(cls, quota: QuotaInfo) -> "Nearness":
        attribute, used = current().attributes[quota.resource], quota.used
        allowed = quota.limit if quota.allowed is None else show(attribute, quota.allowed)
        percent = 0
        if used is not None and quota.allowed is not None:
            percent = 100 if used >= quota.allowed else int(100 * used / quota.allowed)
        return cls(quota, filter_text(quota.filters), "" if used is None else show(attribute, used), allowed, percent)

    @property
    def tone(self) -> str:
        return "bad" if self.percent == 100 else "warn" if self.percent >= NEAR else "busy"


@live_page("sharing/page.html", "sharing/live.html", wake.JOBS, wake.CLUSTER, every=5)
def sharing_page(caller: Caller, query: QueryDict) -> Context:
    user = asked(query, SharingQuery).user.strip() or caller.name
    found = map(Nearness.of, quotas(QuotaFilter([user], unused=True)))
    shown, pager = paged(sorted(found, key=lambda each: -each.percent), query, SHOWN_QUOTAS)
    nodes, may_delete = sharing.share_tree(), advance.may_delete(caller)
    return {
        "user": user,
        "quotas": shown,
        "pager": pager,
        "nodes": nodes[1 : SHOWN_NODES + 1],
        "hidden_nodes": len(nodes[SHOWN_NODES + 1 :]),
        "tree_has_tickets": bool(current().cluster.sharing.share_tickets),
        "is_manager": is_manager(caller),
        "may_reserve": advance.may_reserve(caller),
        "windows": [(each, may_delete(each)) for each in advance.reservations()],
        "reservations": sharing.reservations(),
    }


@require_POST
def clear_usage(request: Visit) -> HttpResponse:
    sharing.clear_usage(request.caller)
    return toast("The share tree has forgotten what finished jobs used.")

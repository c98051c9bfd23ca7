"""qstat -g c: each cluster queue's slots, summed over its instances."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from gridweb.commands.arguments import Arguments
from gridweb.commands.call import Call
from gridweb.commands.formats import as_json
from gridweb.commands.markup import Node, document, render
from gridweb.commands.qstat.report import sorted_queues
from gridweb.services import queues
from gridweb.services.queues import QueueInfo

Summary = tuple[str, float | None, dict[str, int]]  # a queue, its load, and its slots by XML tag

HEADING = "CLUSTER QUEUE                   CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE  "
NEED_AN_ADMIN = frozenset("cdsuE")
BY_STATE = {
    "s": "suspend_manual",
    "A": "suspend_threshold",
    "S": "suspend_on_subordinate",
    "C": "suspend_calendar",
    "u": "unknown",
    "a": "load_alarm",
    "d": "disabled_manual",
    "D": "disabled_calendar",
    "c": "ambiguous",
    "o": "orphaned",
    "E": "error",
}


def show(call: Call, arguments: Arguments) -> None:
    extended, chosen = "-ext" in arguments, sorted(sorted_queues(arguments), key=lambda info: info.queue)
    loads = {
        host.name: float(host.load["np_load_avg"])
        for host in queues.execution_hosts()
        if host.heard and "np_load_avg" in host.load
    }
    summaries = [_sum(name, list(group), loads, extended) for name, group in groupby(chosen, lambda info: info.queue)]
    if "-json" in arguments:
        call.say(as_json([{"name": name, "load": load, **slots} for name, load, slots in summaries]))
    elif "-xml" in arguments:
        call.stdout += document("job_info", render(map(_node, summaries), 1))
    else:
        call.stdout += _table(summaries, extended)


def _sum(name: str, instances: list[QueueInfo], loads: Mapping[str, float], extended: bool) -> Summary:
    closed = sum(each.slots for each in instances if not NEED_AN_ADMIN.isdisjoint(each.letters))
    slots = {
        "used": sum(each.used for each in instances),
        "resv": sum(each.reserved for each in instances),
        "available": sum(max(each.slots - each.used, 0) for each in instances if not each.letters),
        "total": sum(each.slots for each in instances),
        "temp_disabled": sum(each.slots for each in instances if each.letters) - closed,
        "manual_intervention": closed,
    }
    if extended:
        slots |= {
            tag: sum(each.slots for each in instances if letter in each.letters) for letter, tag in BY_STATE.items()
        }
    weight = sum(each.slots for each in instances if each.host in loads)
    return name, sum(loads.get(each.host, 0) * each.slots for each in instances) / weight if weight else None, slots


def _node(summary: Summary) -> Node:
    name, load, slots = summary
    return "cluster_queue_summary", [
        ("name", name),
        *([] if load is None else [("load", f"{load:.5f}")]),
        *slots.items(),
    ]


def _table(summaries: list[Summary], extended: bool) -> Iterator[str]:
    yield HEADING + " ".join(f"{letter:>5}" for letter in BY_STATE) * extended
    yield "-" * (146 if extended else 80)
    for name, load, slots in summaries:
        counts = "".join(f"{count:{5 if tag in BY_STATE.values() else 6}d} " for tag, count in slots.items())
        yield f"{name:30.30} {'-NA-' if load is None else f'{load:.2f}':>7} {counts}"

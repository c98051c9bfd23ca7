"""Resolves what shares the cluster out: quota sets, subordinate queues, calendars and tickets."""

import math
from collections.abc import Iterable

from django.conf import settings

from gridweb.cluster.description import Kind, Values
from gridweb.cluster.inventory import Inventory
from gridweb.cluster.kinds.people import ACCESS_LIST, PROJECT, USER
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.language.configuration.calendars import Calendar, parse_week, parse_year
from gridweb.language.configuration.half_lives import USAGES, half_life_minutes
from gridweb.language.configuration.lists import SLOTWISE, SLOTWISE_QUEUE, items
from gridweb.language.configuration.quotas import FILTERS, formulas, parse_rule
from gridweb.language.configuration.share_tree import name_of
from gridweb.language.configuration.types import Attributes, parse_formula, spelled
from gridweb.language.values import parse_value
from gridweb.scheduler.model import Entitlement, QuotaLimit, QuotaRule, Scope, Sharing, Slotwise


def quota_rules(name: str, texts: Iterable[str], attributes: Attributes) -> tuple[QuotaRule, ...]:
    return tuple(
        QuotaRule(
            f"{name}/{rule.name or number}",
            {kind: _scope(rule.filters[kind]) for kind in FILTERS if kind in rule.filters},
            tuple(_limit(key, spelled(value), key in formulas(rule), attributes) for key, value in rule.limits.items()),
        )
        for number, rule in enumerate(map(parse_rule, texts), 1)
    )


def _scope(text: str) -> Scope:
    entries = text.strip("{}").split(",")
    listed = tuple(entry for entry in entries if not entry.startswith("!"))
    return Scope(listed, tuple(entry[1:] for entry in entries if entry.startswith("!")), text.startswith("{"))


def _limit(name: str, text: str, is_formula: bool, attributes: Attributes) -> QuotaLimit:
    if is_formula:
        terms = tuple((term and attributes[term].name, weight) for term, weight in parse_formula(text))
        return QuotaLimit(attributes[name], text, terms)
    value = parse_value(attributes[name], text)
    return QuotaLimit(attributes[name], text, () if isinstance(value, str) else ((None, value),))


def subordinates(entries: Iterable[str]) -> dict[str, int]:
    pairs = (entry.partition("=") for entry in entries if "(" not in entry)
    return {queue: int(slots or 0) for queue, _, slots in pairs}


def slotwise(entries: Iterable[str]) -> Slotwise | None:
    for entry in entries:
        if found := SLOTWISE.fullmatch(entry):
            queues = filter(None, map(SLOTWISE_QUEUE.fullmatch, items(found[2].strip())))
            return Slotwise(int(found[1]), tuple((each[1], int(each[2] or 0), each[3] != "lr") for each in queues))
    return None


def calendar(name: str, values: Values) -> Calendar:
    return Calendar(name, parse_year(values["year"] or ""), parse_week(values["week"] or ""), settings.CALENDAR_ZONE)


def sharing(inventory: Inventory, conf: Values, scheduler: Values) -> Sharing:
    def entitlements(kind: Kind) -> dict[str, Entitlement]:
        return {
            name: Entitlement(each.values["oticket"], each.values["fshare"]) for name, each in inventory[kind].items()
        }

    lists = {name: each.values for name, each in inventory[ACCESS_LIST].items() if "DEPT" in each.values["type"]}
    tree = inventory[SHARE_TREE]["share-tree"].values
    projects, users = inventory[PROJECT], inventory[USER]
    return Sharing(
        users=entitlements(USER),
        other_users=Entitlement(conf["auto_user_oticket"], conf["auto_user_fshare"]),
        projects=entitlements(PROJECT),
        departments={name: each for name, each in entitlements(ACCESS_LIST).items() if name in lists},
        members={member: name for name, values in lists.items() for member in values["entries"]},
        functional_tickets=scheduler["weight_tickets_functional"],
        weights={kind: scheduler[f"weight_{kind}"] for kind in ("user", "project", "department", "job")},
        divide_functional_shares=scheduler["share_functional_shares"],
        divide_override_tickets=scheduler["share_override_tickets"],
        share_tickets=scheduler["weight_tickets_share"],
        tree=tree["nodes"],
        tree_root=tree["root"],
        # The mark on a node decides only where a user and a project have the same name.
        tree_projects=frozenset(
            path
            for path in tree["nodes"]
            if name_of(path) in projects and (name_of(path) not in users or path in tree["project_nodes"])
        ),
        compensation_factor=scheduler["compensation_factor"],
        hierarchy=scheduler["policy_hierarchy"] or "",
        ranked_jobs=scheduler["max_functional_jobs_to_schedule"],
        ranked_tasks=scheduler["max_pending_tasks_per_job"],
    )


def half_lives(scheduler: Values) -> dict[str, float]:
    """In seconds, for each sort of usage. With 0, usage is forgotten when its job ends."""
    minutes = dict.fromkeys(USAGES, scheduler["halftime"] * 60) | half_life_minutes(
        scheduler["halflife_decay_list"] or ""
    )
    return {name: max(each, 0) * 60 if each else math.inf for name, each in minutes.items()}

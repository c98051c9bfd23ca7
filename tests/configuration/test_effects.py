"""What the descriptions and the manual say about a setting's effect is true."""

import re
from contextlib import suppress
from pathlib import Path

from gridweb.cluster.changes import new_draft
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER, SET_BY_HOSTS
from gridweb.cluster.resolve import resolve
from gridweb.language.errors import Invalid

MANUAL = (Path(__file__).parents[2] / "docs" / "differences.md").read_text()
NAMES = {"queues": "all.q", "hosts": "node1", "host-groups": "@allhosts", "complexes": "cpu", "pes": "smp"}
VALUES = [
    "true",
    "false",
    "json",
    "7",
    "cpu=7",
    "/x",
    "x",
    "MONITOR,SIMULATE_EXECDS",
    "cpu",
    "mon",
    "1.1.2030",
    "to cpu=1",
    "to slots=1",
    "/=1",
    "FO",
    "PTF_MAX_PRIORITY=7",
    "-j y",
]


def reaches_the_server(kind, field):
    draft = new_draft()
    name = kind.permanent if kind.single else NAMES.get(kind.key, "x")
    draft.add(kind, name, **({"entries": "ann", "type": "DEPT"} if kind.key == "access-lists" else {}))
    if kind.key == "quota-sets":
        draft.put(kind, name, kind.updated(draft.get(kind, name), {"enabled": True}))
    if kind.key == "share-tree":  # a node's mark counts where a user and a project have its name
        draft.add(KINDS["users"], "x")
        draft.add(KINDS["projects"], "x")
        draft.put(kind, name, kind.updated(draft.get(kind, name), {"nodes": "/=1,/x=1"}))
    draft.put(GLOBAL, "global", draft.get(GLOBAL, "global") | {"reprioritize": True})  # the two work only together
    draft.put(SCHEDULER, "scheduler", draft.get(SCHEDULER, "scheduler") | {"reprioritize_interval": 1})
    if kind.per_host:
        draft.put(kind, name, kind.overridden(draft.get(kind, name), {}))
    values, before = draft.get(kind, name), resolve(draft.objects, "")
    for value in [*field.type.choices, *VALUES]:
        with suppress(Invalid, KeyError):  # not of its type, or not a complex
            draft.put(kind, name, kind.updated(values, {field.name: value}))
            if resolve(draft.objects, "") != before:
                return True
    return False


def test_a_setting_is_marked_as_effective_exactly_if_it_reaches_the_server(cluster):
    for kind in KINDS.values():
        for field in kind.fields:
            assert reaches_the_server(kind, field) == field.effective, field.name


def test_the_manual_lists_exactly_the_settings_without_effect():
    table = MANUAL.partition("## Settings without effect")[2].partition("\n## ")[0]
    listed = {row[0]: set(re.findall(r"`(\w+)`", row[1])) for row in re.findall(r"(?m)^\| `([\w-]+)` \|(.*)\|$", table)}
    expected = {
        kind.key: {field.name for field in kind.fields if kind.effective and not field.effective}
        for kind in KINDS.values()
        if not kind.effective or not all(field.effective for field in kind.fields)
    }
    assert listed == expected | {HOST_CONFIGURATION.key: SET_BY_HOSTS}

"""Seeded properties of the parsers, and of differences."""

import random
from contextlib import suppress

import msgspec
import pytest

from gridweb.cluster import text
from gridweb.cluster.differences import Edit, differences, undone
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.queues import CALENDAR, QUEUE
from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE
from gridweb.language.configuration.files import WIDTH, fold, logical_lines
from gridweb.language.errors import Invalid

WORDS = [
    *("0", "1", "7", "-3", "0.5", "1e-9", "2G", "1:30:00", "INFINITY", "NONE", "true", "FALSE", "a", "b", "é", "#x"),
    *("node1", "Node2.example.org", "@g", "/bin/x", "$pe_slots", "min", "gpu=2", "gpu=2(a b)", "slots=4(a:1:sr,b)"),
    *("mon-fri=6-20", "1.1.2030=on", "BATCH", "DEPT", "OFS", "sx", "load_avg*2", "to a=1", "users {*} to a=2"),
]
GLUE = [" ", " ", ",", ",", ", ", "=", "", "  ", ",[node1=", "],[@g=", "]", ";", "\\", "(", "\n", "\xa0"]
DATA = [None, True, 3, -1, 2.5, 1e300, [], ["a", "b"], ["a b"], [["a"]], {}, {"a": 1}, {"a": {}}, {"a,b": "c"}]
WITH_FIELDS = [kind for kind in KINDS.values() if kind.fields and kind is not SHARE_TREE]


def rubbish(rng):
    if rng.random() < 0.15:
        return rng.choice(DATA)
    if rng.random() < 0.15:
        return f"{rng.choice(WORDS)},[{rng.choice(['node1', '@g'])}={rng.choice(WORDS)}]"
    count = rng.choice([1, 1, 1, 2, 3, 30])
    return "".join(rng.choice(WORDS) + rng.choice(GLUE) for _ in range(count - 1)) + rng.choice(WORDS)


def some_values(kind, rng):
    values = kind.defaults()
    for field in rng.choices(kind.fields, k=3 * len(kind.fields)):
        with suppress(Invalid):
            values = kind.updated(values, {field.name: rubbish(rng)})
    return values


@pytest.mark.parametrize("kind", WITH_FIELDS, ids=lambda kind: kind.key)
def test_whatever_is_accepted_comes_back_the_same_through_text_and_json(kind):
    name = "@name" if kind.key == "host-groups" else "name"
    for seed in range(40):
        values = some_values(kind, random.Random(seed))
        shown = "\n".join(text.show(kind, {name: values}))
        assert kind.updated(kind.defaults(), text.read(kind, shown, name)[name]) == values, seed
        assert kind.updated(kind.defaults(), msgspec.json.decode(msgspec.json.encode(values))) == values, seed


def test_a_folded_line_fits_and_unfolds_to_what_it_was():
    for seed in range(300):
        rng = random.Random(seed)
        words = ["x" * rng.randint(1, 40) + rng.choice(" ,") for _ in range(rng.randint(0, 20))]
        line = "key".ljust(rng.randint(4, 34)) + "".join(words) + "end"
        assert all(len(part) <= WIDTH for part in fold(line))
        assert list(logical_lines("\n".join(fold(line)))) == [line]


def test_a_share_tree_comes_back_the_same_through_its_file():
    for seed in range(50):
        rng = random.Random(seed)
        nodes = {"/": 1}
        for number in range(rng.randrange(30)):
            nodes[f"{rng.choice(list(nodes)).rstrip('/')}/n{number}"] = rng.randrange(100)
        values = SHARE_TREE.defaults() | {"nodes": nodes, "project_nodes": [rng.choice(list(nodes))]}
        [given] = text.read(SHARE_TREE, "\n".join(text.show(SHARE_TREE, {"": values}))).values()
        assert SHARE_TREE.updated(SHARE_TREE.defaults(), given) == values


def test_undoing_the_differences_gives_back_what_was_there():
    for seed in range(60):
        rng = random.Random(seed)
        before, after = some_values(QUEUE, rng), some_values(QUEUE, rng)
        edits = msgspec.json.decode(msgspec.json.encode(list(differences(before, after))), type=list[Edit])
        restored = undone(after, edits)
        assert QUEUE.overridden(restored, restored["overrides"]) == before


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (CALENDAR, "week", "funday"),
        (CALENDAR, "week", "mon=25-26"),
        (CALENDAR, "week", "mon=3-3"),
        (CALENDAR, "week", "mon=6-20=closed"),
        (CALENDAR, "year", "2.1.2030-1.1.2030"),
        (CALENDAR, "year", "1.13.2030"),
        (QUOTA_SET, "limit", "users ann"),
        (QUOTA_SET, "limit", "colours red to slots=1"),
        (QUOTA_SET, "limit", "users {ann to slots=1"),
        (QUOTA_SET, "limit", "to slots=$num_proc"),
        (QUOTA_SET, "limit", ["name a to slots=1", "name a to slots=2"]),
        (QUEUE, "pe_list", ["(a)" * 100 + " b"]),
    ],
)
def test_a_malformed_value_is_refused_with_its_field(kind, field, value):
    with pytest.raises(Invalid) as refusal:
        kind.updated(kind.defaults(), {field: value})
    assert refusal.value.field == field

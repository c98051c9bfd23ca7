"""All configuration objects as they are stored, and a draft of changes to them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import msgspec
from django.db import connection

from gridweb.cluster.description import Kind, Values
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.hosts import COMPLEX
from gridweb.cluster.models import Stamp
from gridweb.cluster.standard import STANDARD_COMPLEXES


class Stored(NamedTuple):
    values: Values
    json: str  # of the values; equal settings have equal text
    version: int  # 0 until a change has written it

    @classmethod
    def of(cls, values: Values) -> "Stored":
        return cls(values, msgspec.json.encode(values).decode(), 0)


Inventory = Mapping[Kind, Mapping[str, Stored]]


def blank() -> dict[Kind, dict[str, Stored]]:
    """Only the objects that always exist."""
    objects = {kind: {kind.permanent: Stored.of(kind.defaults())} if kind.permanent else {} for kind in KINDS.values()}
    return objects | {COMPLEX: {name: Stored.of(values) for name, values in STANDARD_COMPLEXES.items()}}


def load() -> tuple[str, Inventory]:
    """The stamp and the objects. One query reads them all, so that they agree outside a transaction too.

    The objects that always exist have no row until they are changed.
    """
    selects = [
        f"SELECT '{key}', name, settings, version FROM {kind.model._meta.db_table}" for key, kind in KINDS.items()
    ]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join([*selects, f"SELECT '', value, '', 0 FROM {Stamp._meta.db_table}"]))
        rows = cursor.fetchall()
    stamp, objects = "", blank()

    @cache
    def decode(key: str, json: str) -> Values:
        values: Values = msgspec.json.decode(json)
        return KINDS[key].defaults() | values  # a field may be newer than the row

    for key, name, json, version in rows:
        if key:
            objects[KINDS[key]][name] = Stored(decode(key, json), json, version)
        else:
            stamp = name
    return stamp, objects


class Draft:
    """Changes to an inventory that are not yet checked or saved."""

    def __init__(self, base: Inventory) -> None:
        self.base = base
        self.objects = {kind: dict(objects) for kind, objects in base.items()}
        self._touched: dict[tuple[Kind, str], None] = {}

    def get(self, kind: Kind, name: str) -> Values | None:
        stored = self.objects[kind].get(name)
        return stored.values if stored else None

    def put(self, kind: Kind, name: str, values: Values) -> None:
        stored, old = Stored.of(values), self.base[kind].get(name)
        self.objects[kind][name] = old if old and old.json == stored.json else stored
        self._touched[kind, name] = None

    def add(self, kind: Kind, name: str, **given: object) -> None:
        """An object with these settings and otherwise the defaults, unless there is one of that name."""
        if name not in self.objects[kind]:
            self.put(kind, name, kind.updated(kind.defaults(), given))

    def delete(self, kind: Kind, name: str) -> None:
        del self.objects[kind][name]
        self._touched[kind, name] = None

    def changes(self) -> list[tuple[Kind, str, Stored | None, Stored | None]]:
        """Each object that differs from the base, before and after."""
        pairs = ((kind, name, self.base[kind].get(name), self.objects[kind].get(name)) for kind, name in self._touched)
        return [(kind, name, before, after) for kind, name, before, after in pairs if before is not after]

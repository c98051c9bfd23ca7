"""The configuration and its history. Each kind's endpoints and schemas are made from its description."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.http import HttpResponse
from django.urls import URLPattern, path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, Page, json_body, page, query, reply
from gridweb.api.schema import documented
from gridweb.cluster.changes import Difference
from gridweb.cluster.description import OVERRIDES, Field, Kind
from gridweb.cluster.differences import Edit
from gridweb.cluster.history import Record
from gridweb.cluster.kinds import KINDS
from gridweb.language.configuration.types import Schema
from gridweb.language.errors import Invalid
from gridweb.language.typed import convert
from gridweb.services import configuration
from gridweb.services.configuration import Outcome
from gridweb.services.effects import Effect, effect_of
from gridweb.services.jobs import Id


class NoQuery(msgspec.Struct, forbid_unknown_fields=True):
    pass


class ChangeQuery(NoQuery):
    dry_run: Annotated[bool, Meta(description="Check it and tell its differences and effect, but save nothing.")] = (
        False
    )


class RemovalQuery(ChangeQuery):
    version: Annotated[Id | None, Meta(description="Only if the object still has this version.")] = None


class HistoryQuery(NoQuery):
    cursor: Id | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 100
    kind: Annotated[str | None, Meta(description="Only changes to objects of this kind...")] = None
    name: Annotated[str | None, Meta(description="...and of this name.")] = None


class Heading(msgspec.Struct):
    """What a body holds besides settings."""

    name: str | None = None
    version: Id | None = None


class ObjectDifference(msgspec.Struct):
    kind: str
    name: str
    action: Annotated[str, Meta(description="added, modified or removed")]
    edits: list[Edit]


class ConfigurationChange(msgspec.Struct):
    id: int
    time: float
    who: str
    reverts: int | None
    differences: list[ObjectDifference]


class Changed(msgspec.Struct):
    change: Annotated[int | None, Meta(description="Null if nothing differed, and in a dry run.")]
    differences: list[ObjectDifference]
    warnings: list[str]
    object: Annotated[dict[str, Any] | None, Meta(description="The one object that was saved, as it is now.")] = None
    effect: Annotated[Effect | None, Meta(description="In a dry run that differs: what it would do to jobs.")] = None


def described(differences: list[Difference]) -> list[ObjectDifference]:
    return [ObjectDifference(each.kind.key, each.name, each.action, each.edits) for each in differences]


def describe_change(record: Record) -> ConfigurationChange:
    return ConfigurationChange(record.id, record.time, record.who, record.reverts, described(record.differences))


def changed(outcome: Outcome, saved: dict[str, Any] | None = None, status: int = 200) -> HttpResponse:
    effect = effect_of(outcome.differences) if outcome.differences and outcome.change is None else None
    return reply(Changed(outcome.change, described(outcome.differences), outcome.warnings, saved, effect), status)


def read_object(kind: Kind, name: str) -> dict[str, Any]:
    return configuration.as_json(kind.key_of(name), configuration.get_object(kind, name))


def split_body(data: Any) -> tuple[Heading, dict[str, Any]]:
    return convert(data, Heading), {key: value for key, value in data.items() if key not in Heading.__struct_fields__}


def field_schema(field: Field) -> Schema:
    description = field.help if field.effective else f"{field.help} It is kept, and has no effect."
    return field.type.schema() | {"description": description} | ({} if field.optional else {"default": field.initial})


def object_schema(kind: Kind) -> Schema:
    properties = {
        "name": {"type": "string"},
        "version": {"type": "integer", "description": "If sent back, the object must not have changed since."},
        **{field.name: field_schema(field) for field in kind.fields},
    }
    if kind.per_host:
        rows = {
            field.name: {"type": "object", "additionalProperties": field.type.schema()}
            for field in kind.fields
            if field.per_host
        }
        description = "For each field, its values by host or @group."
        properties[OVERRIDES] = {"type": "object", "properties": rows, "description": description}
    description = f"{kind.help} Any setting may also be given as its qconf text."
    return {"title": kind.noun, "description": description, "type": "object", "properties": properties}


def operation(verb: str, kind: Kind) -> str:
    return f"{verb}_{kind.noun.replace(' ', '_')}"


def collection_view(kind: Kind) -> type[Endpoint]:
    schema = object_schema(kind)
    several = {"type": "array", "items": schema}

    class Collection(Endpoint):
        @documented(f"list_{kind.key.replace('-', '_')}", {"type": "object", "properties": {"results": several}})
        def get(self, request: Request) -> HttpResponse:
            """All of them on one page, in the order of their names."""
            query(request, NoQuery)
            objects = configuration.list_objects(kind)
            return reply(Page([configuration.as_json(name, stored) for name, stored in objects.items()], None))

        @documented(operation("add", kind), Changed, {"oneOf": [schema, several]}, ChangeQuery, status=201)
        def post(self, request: Request) -> HttpResponse:
            """Add one, or a list of them: all or none. What is left out has its default."""
            dry_run, data = query(request, ChangeQuery).dry_run, json_body(request)
            objects = {}
            for heading, given in map(split_body, data if isinstance(data, list) else [data]):
                if heading.name is None or heading.name in objects:
                    raise Invalid("each object needs a name of its own", "name")
                objects[heading.name] = given
            with transaction.atomic():
                outcome = configuration.create(self.caller, kind, objects, dry_run=dry_run)
                saved = None if dry_run or isinstance(data, list) else read_object(kind, kind.parse_name(data["name"]))
            return changed(outcome, saved, 200 if dry_run else 201)

    return Collection


def object_view(kind: Kind) -> type[Endpoint]:
    schema = object_schema(kind)

    class Single(Endpoint):
        @documented(operation("get", kind), schema)
        def get(self, request: Request, name: str) -> HttpResponse:
            """Its settings and its version."""
            query(request, NoQuery)
            return reply(read_object(kind, name))

        @documented(operation("replace", kind), Changed, schema, ChangeQuery)
        def put(self, request: Request, name: str) -> HttpResponse:
            """Replace its settings. What is left out returns to its default."""
            return self.save(request, name, whole=True)

        @documented(operation("update", kind), Changed, schema, ChangeQuery)
        def patch(self, request: Request, name: str) -> HttpResponse:
            """Change the given settings."""
            return self.save(request, name, whole=False)

        def save(self, request: Request, name: str, whole: bool) -> HttpResponse:
            dry_run = query(request, ChangeQuery).dry_run
            heading, given = split_body(json_body(request))
            if heading.name is not None and kind.key_of(heading.name) != kind.key_of(name):
                raise Invalid(f"the name of {kind.title(name)} cannot be changed", "name")
            service = configuration.replace if whole else configuration.update
            with transaction.atomic():
                outcome = service(self.caller, kind, name, given, heading.version, dry_run=dry_run)
                saved = None if dry_run else read_object(kind, name)
            return changed(outcome, saved)

    class Member(Single):
        @documented(operation("delete", kind), Changed, query=RemovalQuery)
        def delete(self, request: Request, name: str) -> HttpResponse:
            """Refused while another object or an unfinished job uses it."""
            wanted = query(request, RemovalQuery)
            return changed(configuration.delete(self.caller, kind, [name], wanted.version, dry_run=wanted.dry_run))

    return Single if kind.single else Member


class Changes(Endpoint):
    @documented("list_changes", Page[ConfigurationChange], query=HistoryQuery)
    def get(self, request: Request) -> HttpResponse:
        """The changes to the configuration, newest first."""
        wanted = query(request, HistoryQuery)
        if wanted.kind not in KINDS and (wanted.kind, wanted.name) != (None, None):
            raise Invalid(f"kind must be one of {', '.join(KINDS)}", "kind")
        found = configuration.list_changes(wanted.limit, wanted.cursor, KINDS.get(wanted.kind or ""), wanted.name)
        return page([describe_change(record) for record in found], found[-1].id if found else None, wanted.limit)


class Change(Endpoint):
    @documented("get_change", ConfigurationChange)
    def get(self, request: Request, change: int) -> HttpResponse:
        """Who changed what, and when."""
        query(request, NoQuery)
        return reply(describe_change(configuration.get_change(change)))


class Revert(Endpoint):
    @documented("revert_change", Changed, query=ChangeQuery)
    def post(self, request: Request, change: int) -> HttpResponse:
        """Take a change back, as a new change. Later changes to other settings stay."""
        return changed(configuration.revert(self.caller, change, dry_run=query(request, ChangeQuery).dry_run))


def routes(kind: Kind) -> Iterator[URLPattern]:
    if kind.single:
        yield path(f"config/{kind.key}", object_view(kind).as_view(), {"name": kind.permanent})
    else:
        yield path(f"config/{kind.key}", collection_view(kind).as_view())
        yield path(f"config/{kind.key}/<str:name>", object_view(kind).as_view())


urlpatterns = [
    *(route for kind in KINDS.values() for route in routes(kind)),
    path("changes", Changes.as_view()),
    path("changes/<int:change>", Change.as_view()),
    path("changes/<int:change>/revert", Revert.as_view()),
]

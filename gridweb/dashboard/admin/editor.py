"""One form for every kind of configuration object: as fields or as qconf text, reviewed before it is saved."""

import hashlib
from typing import Literal

import msgspec
from django.http import HttpResponse, QueryDict
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods

from gridweb.accounts.caller import Caller
from gridweb.cluster import text
from gridweb.cluster.description import OVERRIDES, Field, Kind, Values
from gridweb.cluster.kinds.hosts import COMPLEX, HOST_GROUP
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.dashboard.admin import fields
from gridweb.dashboard.admin.kinds import kind_at, may_change, url_of
from gridweb.dashboard.admin.review import compare, review
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, page, redirect
from gridweb.language.configuration.files import fold
from gridweb.language.configuration.share_tree import ROOT
from gridweb.language.errors import Conflict, Invalid, NotFound, Refusal
from gridweb.services import configuration
from gridweb.services.configuration import Outcome
from gridweb.services.jobs import Id

Tab = Literal["fields", "text"]
SHOWN_CHANGES = 5


class Posted(msgspec.Struct):
    step: Literal["review", "confirm", "fields", "text"] = "review"
    tab: Tab = "fields"
    version: Id = 0
    opened_with: str = ""  # a digest of each field
    name: str = ""
    text: str = ""


class Editor:
    """The state of the form. A new object has no `name` until it is saved."""

    def __init__(self, caller: Caller, kind: Kind, name: str | None) -> None:
        self.caller, self.kind, self.name = caller, kind, name and kind.key_of(name)
        self.stored = configuration.get_object(kind, name) if name else None
        self.current = self.stored.values if self.stored else kind.defaults()
        self.url = url_of(kind, self.name) if self.name else f"/config/new/{kind.key}"
        self.new_name = self.text = ""
        self.tab: Tab = "fields"
        self.typed: dict[str, fields.Typed] = {}
        self.errors: dict[str, str] = {}  # by field; under "" if it is none's
        self.extra: Context = {}
        self._open_current()

    def _open_current(self) -> None:
        self.version = self.stored.version if self.stored else 0
        self.opened_with = [_digest(field, self.current) for field in self.kind.fields]

    def fill(self, values: Values, tab: Tab) -> None:
        self.tab = tab
        if tab == "fields":
            self.typed = {field.name: fields.typed_from_values(field, values) for field in self.kind.fields}
        elif self.kind is not SHARE_TREE or ROOT in values["nodes"]:  # without a root there is no tree to write
            name = self.name or self.new_name or "@" * (self.kind is HOST_GROUP) + "unnamed"
            lines = text.show(self.kind, {name: values})
            self.text = "\n".join(lines if self.kind is COMPLEX else (part for line in lines for part in fold(line)))

    def read(self, posted: Posted, post: QueryDict) -> Values | None:
        """None if something in it is wrong."""
        self.tab, self.new_name, self.text = posted.tab, posted.name, posted.text
        self.version, self.opened_with = posted.version, posted.opened_with.split()
        if self.tab == "fields":
            self.typed = {field.name: fields.typed_from_post(field, post) for field in self.kind.fields}
            values, self.errors = fields.load(self.kind, self.typed, self.current)
            return None if self.errors else values
        if not self.text and posted.step == "fields":
            return self.current
        try:
            return self._read_text()
        except Invalid as refusal:
            self.blame(refusal)
            return None

    def _read_text(self) -> Values:
        kind = self.kind
        objects = text.read(kind, self.text.removeprefix("\ufeff"), self.name or self.new_name)
        if len(objects) != 1:
            raise Invalid(f"the text must describe one {kind.noun}, not {len(objects)}")
        [(name, given)] = objects.items()
        if self.name and name != self.name:
            raise Invalid(f'the name of {kind.title(self.name)} cannot be changed to "{name}"')
        self.new_name = name
        return kind.updated(kind.defaults(), given)

    def blame(self, refusal: Refusal) -> None:
        beside_field = self.tab == "fields" and refusal.field in self.kind.by_name
        beside_name = refusal.field == "name" and self._asks_for_name()
        self.errors[str(refusal.field) if beside_field or beside_name else ""] = refusal.message

    def _asks_for_name(self) -> bool:
        return not self.name and (self.tab == "fields" or not self.kind.name_key)

    def submit(self, values: Values, dry_run: bool) -> Outcome | None:
        try:
            if self.name:
                return configuration.replace(self.caller, self.kind, self.name, values, self.version, dry_run=dry_run)
            return configuration.create(self.caller, self.kind, {self.new_name: values}, dry_run=dry_run)
        except (Invalid, Conflict) as refusal:
            if refusal.field == "version":
                self._catch_up(values)
            else:
                self.blame(refusal)
            return None

    def _catch_up(self, mine: Values) -> None:
        """After someone else's save: show what they did, and lay the fields that were edited here over it."""
        kind, opened = self.kind, dict(zip(self.kind.by_name, self.opened_with, strict=False))
        sources = {
            field: self.current if _digest(field, mine) == opened.get(field.name) else mine for field in kind.fields
        }
        merged = {field.name: source[field.name] for field, source in sources.items() if field.name in source}
        if kind.per_host:
            merged[OVERRIDES] = {field.name: field.overrides(source) for field, source in sources.items()}
        self.extra = {
            "overtaken": [
                (record, compare([each for each in record.differences if (each.kind, each.name) == (kind, self.name)]))
                for record in configuration.list_changes(SHOWN_CHANGES, kind=kind, name=self.name)
                if record.id > self.version
            ]
        }
        self._open_current()
        self.fill(merged, self.tab)

    def context(self) -> Context:
        controls, sections = fields.Controls(), dict[str, list[fields.Control]]()
        for field in self.kind.fields if self.tab == "fields" else ():
            control = controls.of(field, self.typed[field.name], self.errors.get(field.name, ""))
            sections.setdefault(field.section, []).append(control)
        return {
            "form": self,
            "kind": self.kind,
            "may_change": may_change(self.caller, self.kind),
            "asks_for_name": self._asks_for_name(),
            "name_suggestions": controls.name_suggestions(self.kind),
            "problem": self.errors.get(""),
            "wrong": [name for name in self.errors if name],
            "sections": [(title, slugify(title), own) for title, own in sections.items()],
            "lists": controls.lists.items(),
            **self.extra,
        }


def _digest(field: Field, values: Values) -> str:
    shown = field.show(values) if field.name in values else ""
    return hashlib.blake2b(shown.encode(), digest_size=8).hexdigest()


@require_http_methods(["GET", "POST"])
def edit(request: Visit, key: str, name: str | None = None) -> HttpResponse:
    kind = kind_at(key)
    if name is None:
        if kind.single:
            raise NotFound(f"there is only one {kind.noun}")
        configuration.require_permission(request.caller, kind)
    form = Editor(request.caller, kind, name)
    if request.method == "GET":
        form.fill(form.current, "text" if request.GET.get("tab") == "text" and kind.fields else "fields")
        return page(request, "admin/edit.html", form.context())
    posted = asked(request.POST, Posted)
    if (values := form.read(posted, request.POST)) is None:
        pass
    elif posted.step == "fields" or posted.step == "text":
        form.fill(values, posted.step)
    elif outcome := form.submit(values, dry_run=posted.step == "review"):
        name = form.name or kind.parse_name(form.new_name)
        if posted.step == "confirm":
            return redirect(
                request, url_of(kind, name) if kind.fields else f"/config/{key}", f"Saved {kind.title(name)}."
            )
        verb = "Save" if form.name else "Create"
        form.extra = {"review": review(outcome, f"{verb} {kind.title(name)}?", verb, form.url)}
    return page(request, "admin/form.html", {**form.context(), "edited": values != form.current})

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote

import pytest

from gridweb.cluster import text
from gridweb.cluster.description import Field
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.hosts import HOST_GROUP
from gridweb.cluster.kinds.people import ACCESS_LIST, OPERATOR, PROJECT
from gridweb.cluster.kinds.queues import PE, QUEUE
from gridweb.language.configuration.types import Choice
from gridweb.services import configuration
from support.browsing import HTMX, words
from support.cluster import ROOT

SAMPLES = Path(__file__).parents[1] / "configuration/samples"
EXPORT = {  # Grid Engine's files by kind, in an order in which they load
    "complexes": "complexes",
    "access-lists": "access-list",
    "projects": "project",
    "users": "user",
    "pes": "pe",
    "checkpoints": "checkpoint",
    "calendars": "calendar",
    "host-groups": "host-group",
    "queues": "queue",
    "hosts": "host",
    "quota-sets": "quota-sets",
    "share-tree": "share-tree",
    "scheduler": "scheduler",
    "global": "global",
    "host-configurations": "node2",
}


class Form(HTMLParser):
    """What a browser would send of the editor in a response."""

    def __init__(self, client, url, response=None):
        super().__init__()
        self.client, self.url, self.response = client, url, response or client.get(url)
        self.values, self._hidden, self._open = {}, False, None
        self.feed(self.response.content.decode().partition('<form id="editor"')[2].partition("</form>")[0])

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        self._hidden |= tag == "template"
        if self._hidden or (attributes.get("type") == "checkbox" and "checked" not in attributes):
            return
        if tag in ("input", "textarea", "select"):
            self._open = self.values.setdefault(attributes["name"], [])
            self._open.append(attributes.get("value") or "")
        self._takes_text = tag == "textarea" or "selected" in attributes

    def handle_data(self, data):
        if self._open and self._takes_text:
            self._open[-1] = data

    def handle_endtag(self, tag):
        self._hidden &= tag != "template"
        self._takes_text = False

    def send(self, step, **changes):
        given = self.values | {name.replace("__", "."): value for name, value in changes.items()}
        return Form(self.client, self.url, self.client.post(self.url, given | {"step": step}, headers=HTMX))

    @property
    def words(self):
        return words(self.response)


def latest_change():
    return configuration.list_changes(1)[0].id


def stored(kind, name):
    return configuration.get_object(kind, name).values


@pytest.fixture
def site(played):
    configuration.create(ROOT, OPERATOR, {"DOMAIN\\ann": {}})
    for key, file in EXPORT.items():
        kind = KINDS[key]
        objects = text.read(kind, (SAMPLES / file).read_text(), kind.permanent or file)
        configuration.replace_all(ROOT, kind, objects, among=objects)


def test_every_kinds_form_renders_and_saves_unchanged(site, root):
    before = latest_change()
    for kind in KINDS.values():
        assert root.get(f"/config/{kind.key}", follow=True).status_code == 200
        assert root.get(f"/config/new/{kind.key}").status_code == (404 if kind.single else 200)
        names = list(configuration.list_objects(kind))
        for name in dict.fromkeys([names[0], *names[-2:]]):
            form = Form(root, f"/config/{kind.key}/{quote(name)}")
            assert all(field.name in form.words for field in kind.fields)
            assert "Nothing would change" in form.send("review").words, name
            if kind.fields:
                form = form.send("text")
                assert "Nothing would change" in form.send("review").words, name
                form = form.send("fields")
            assert "HX-Redirect" in form.send("confirm").response.headers, name
    assert latest_change() == before


@pytest.mark.parametrize("kind", [kind for kind in KINDS.values() if not kind.single], ids=lambda kind: kind.key)
def test_an_object_of_each_kind_is_created_from_its_defaults_and_deleted(root, kind):
    name = "@new" if kind is HOST_GROUP else "new"
    form = Form(root, f"/config/new/{kind.key}").send("review", name=name)
    assert f"Added {kind.noun} {name}" in form.words
    form.send("confirm")
    version = configuration.get_object(kind, name).version
    assert "Removed" in words(root.post(f"/config/{kind.key}/{name}/delete", {"version": version}))
    root.post(f"/config/{kind.key}/{name}/delete", {"version": version, "step": "confirm"})
    assert name not in configuration.list_objects(kind)


def test_a_field_added_to_the_description_is_in_the_form(root, monkeypatch):
    richer = replace(
        PROJECT, fields=(*PROJECT.fields, Field("tier", Choice(("gold", "tin")), "tin", "Who pays.", "Money"))
    )
    monkeypatch.setitem(KINDS, "richer", richer)
    assert "Money tier Who pays. gold tin" in Form(root, "/config/new/richer").words


def test_each_wrong_field_has_its_error_and_keeps_what_was_typed(root):
    before = latest_change()
    form = Form(root, "/config/queues/all.q").send(
        "confirm", seq_no__text='"><b>', h_rt__where=["node1", "NODE1.example.org"], h_rt__there=["1", "2"]
    )
    assert "is not a whole number" in form.words and "is given two values" in form.words
    assert form.values["seq_no.text"] == ['"><b>'] and form.values["h_rt.there"] == ["1", "2"]
    form = Form(root, "/config/queues/all.q").send("review", complex_values__key="gpu", complex_values__value="2")
    assert b'id="error-complex_values"' in form.response.content and '"gpu" does not exist' in form.words
    assert b'id="error-name"' in Form(root, "/config/new/pes").send("confirm", name="smp").response.content
    assert latest_change() == before


def test_pasted_text_creates_an_object_but_cannot_rename_one(root):
    pasted = "\ufeff" + (SAMPLES / "pe").read_text().replace("staff", "NONE").replace("\n", "\r\n")
    Form(root, "/config/new/pes").send("text").send("confirm", text=pasted)
    assert "tight" in configuration.list_objects(PE)
    form = Form(root, "/config/pes/smp").send("text").send("confirm", text=pasted)
    assert "cannot be changed" in form.words and "tight" in form.values["text"][0]


def test_a_share_tree_without_nodes_has_an_empty_text(root):
    form = Form(root, "/config/share-tree/share-tree").send("text")
    assert form.values["text"] == [""]
    assert "Nothing would change" in form.send("fields").send("review").words


@pytest.mark.parametrize("tab", ["fields", "text"])
def test_a_form_opened_before_another_save_is_refused_and_keeps_both_edits(root, tab):
    form = Form(root, "/config/queues/all.q").send(tab, seq_no__text="7")
    configuration.update(ROOT, QUEUE, "all.q", {"priority": 5, "h_rt": "10,[node1=20]"})
    form = form.send("confirm")
    assert "changed after you opened it" in form.words and "priority 0 5" in form.words
    assert stored(QUEUE, "all.q")["seq_no"] == 0
    form.send("confirm")
    queue = stored(QUEUE, "all.q")
    assert (queue["seq_no"], queue["priority"], queue["overrides"]["h_rt"]) == (7, 5, {"node1": 20})


def test_values_for_thousands_of_hosts_fit_in_a_form(root):
    hosts = [f"n{number}" for number in range(1500)]
    configuration.update(ROOT, QUEUE, "all.q", {"hostlist": hosts, "overrides": {"slots": dict.fromkeys(hosts, 2)}})
    form = Form(root, "/config/queues/all.q")
    edited = form.values["slots.hosts"][0].replace("n7=2\n", "n7=9\n")
    assert "slots on n7 2 9" in form.send("review", slots__hosts=edited).words
    assert "1–50 of 1,503" in words(root.get("/config/hosts"))  # noqa: RUF001
    assert "n1499" in words(root.get("/config/hosts?search=N149"))


def test_a_user_may_read_and_an_operator_may_change_access_lists_alone(alice):
    form = Form(alice, "/config/access-lists/arusers")
    assert "Review" not in form.words and b"disabled" in form.response.content
    assert "must be operator" in form.send("confirm", entries__text="alice").words
    assert alice.get("/config/new/queues").status_code == 403
    configuration.create(ROOT, OPERATOR, {"alice": {}})
    form.send("confirm", entries__text="alice")
    assert stored(ACCESS_LIST, "arusers")["entries"] == ["alice"]
    assert "Review" not in Form(alice, "/config/queues/all.q").words
    assert words(alice.get("/changes")).count("Revert") == 1


def test_what_is_in_use_or_has_changed_since_is_not_deleted_or_reverted(root):
    version = configuration.get_object(PE, "smp").version
    assert "still referenced" in words(root.post("/config/pes/smp/delete", {"version": version}, headers=HTMX))
    first = configuration.update(ROOT, PE, "smp", {"slots": 5}).change
    configuration.update(ROOT, PE, "smp", {"slots": 6})
    assert "has changed since" in words(root.post(f"/changes/{first}/revert", headers=HTMX))

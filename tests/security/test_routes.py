"""Walks every URL, websocket and command in each role, as routes.txt lists them."""

import asyncio
import re
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from channels.testing import WebsocketCommunicator
from django.apps import apps
from django.db import connections
from django.test import Client, override_settings
from django.urls import get_resolver

from gridweb.alerts import raise_alert
from gridweb.api.operations import MONITORS
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, OPERATOR
from gridweb.dashboard import routing
from gridweb.dashboard.feeds import feeds
from gridweb.dashboard.live import SOCKET_PREFIX, LivePage
from gridweb.dashboard.sessions import COOKIE
from gridweb.database import sql
from gridweb.dispatch import hosts
from gridweb.language.errors import Denied, Refusal
from gridweb.services import accounts, configuration
from gridweb_agent.wire import COMMANDS, encode
from support.cluster import ALICE, BOB, ROOT, user
from support.commands import command
from support.doors import bearer, through, token_of

TABLE = Path(__file__).with_name("routes.txt")
PRIVATE = "for-alice-alone"
OLGA, MAX = user("olga", 2003), user("max", 2004)
# `borrowed` is the manager max, on the word of an execution host. `crossed` has a manager's cookie at the API, and a
# manager's token at the pages.
ADMITTED = {
    "anyone": ("anonymous", "crossed", "host", "other", "borrowed", "operator", "owner", "manager"),
    "user": ("other", "borrowed", "operator", "owner", "manager"),
    "owner": ("owner",),
    "operator": ("operator", "manager"),
    "manager": ("manager",),
    "host": ("host",),
}
VALUES = {"queues/<name>": "all.q", "hosts/<name>/revoke": "node9", "hosts/<name>": "node1", "<key>": "pes"}
VALUES |= {"<name>": "smp", "<secret>": "gw_unknown"}  # and 1 for any other
NOT_IN_TABLE = {
    "api/v1/commands/<name>",
    "api/v1/",
}  # the commands have rows of their own; the answer "no such endpoint"
# Refusals that are neither an HTTP status nor a Denied.
IN_WORDS = re.compile(r"necessary privileges|no permission|you have no token|Bearer TOKEN|Sign in to Gridweb", re.I)


class Row(NamedTuple):
    who: str
    method: str
    target: str
    body: str = ""

    @property
    def route(self):
        return self.target.partition("?")[0].removeprefix("/")

    @property
    def path(self):
        path = f"/{self.target.removeprefix('/')}"
        for place, value in VALUES.items():
            path = path.replace(place, re.sub("<.*>", value, place))
        return re.sub(r"<\w+>", "1", path)

    @property
    def admitted(self):
        return [visitor for who in self.who.split("+") for visitor in ADMITTED[who]]

    @property
    def is_page(self):
        return not (self.method == "RUN" or self.route.startswith("api/") or self.route in MONITORS)


def configuration_rows():
    for key, kind in KINDS.items():
        who, several = "operator" if kind is ACCESS_LIST else "manager", f"api/v1/config/{key}"
        one = several if kind.single else f"{several}/<name>"
        yield Row("user", "GET", one)
        yield from (Row(who, method, f"{one}?dry_run=true", "{}") for method in ("PUT", "PATCH"))
        if not kind.single:
            yield Row("user", "GET", several)
            yield Row(who, "POST", f"{several}?dry_run=true", '{"name": "new"}')
            yield Row(who, "DELETE", f"{one}?dry_run=true")


def views(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + re.sub(r"<\w+:", "<", str(each.pattern))
        yield from views(each.url_patterns, route) if hasattr(each, "url_patterns") else [(route, each.callback)]


LINES = [line for line in TABLE.read_text().splitlines() if line.strip() and not line.startswith("#")]
ROWS = [*configuration_rows(), *(Row(*line.split(maxsplit=3)) for line in LINES)]


class Visitor(NamedTuple):
    headers: dict
    caller: object = None  # at the pages
    cookie: str = ""

    def session(self):
        return accounts.open_session(self.caller, "link") if self.caller else self.cookie

    def send(self, row, session, **options):
        """Whether it was refused, and the answer's status and text."""
        client, is_json = Client(**options), row.body.startswith(("{", "["))
        client.cookies[COOKIE] = session
        path, body, kind = row.path, row.body, "application/json" if is_json else "application/x-www-form-urlencoded"
        method, headers = row.method, {} if row.is_page and self.caller else self.headers
        if method == "RUN":
            invocation = {"argv": row.body.split(), "cwd": "/work", "env": {"JOB_ID": "1"}, "whole_env": True}
            method, path, body = "POST", f"/api/v1/commands/{row.target}", encode(invocation)
        with (
            override_settings(**{} if row.is_page else {"MIDDLEWARE": []}),
            mock.patch.object(Denied, "__init__", side_effect=Refusal.__init__, autospec=True) as denial,
        ):
            answer = client.generic(method, path, body, kind, headers=headers)
            text = answer.getvalue().decode()
        is_page = row.method == "GET" and text.startswith("<!doctype")  # which may have asked which buttons to show
        refused = answer.status_code in (401, 403) or (denial.called and not is_page) or IN_WORDS.search(text)
        return bool(refused), answer.status_code, text


@pytest.fixture
def visitors(played):
    accounts.create_token(ALICE, "the first")
    configuration.create(ROOT, OPERATOR, {"olga": {}})
    configuration.create(ROOT, MANAGER, {"max": {}})
    assert command("qconf -au alice arusers", caller=ROOT).status == 0
    for hold in False, True:
        played.submit(script=f"echo {PRIVATE}", args=[PRIVATE], env={"A": PRIVATE}, hold=hold)
    played.settle()
    assert command("qrsub -a 209901010000 -d 60").status == 0
    raise_alert("trouble", "There is trouble.")
    for host in played.hosts:
        hosts.shut_out(host.name)  # so that nothing waits for a file
    found = {"other": BOB, "operator": OLGA, "owner": ALICE, "manager": MAX}
    return {name: Visitor(token_of(caller), caller) for name, caller in found.items()} | {
        "anonymous": Visitor({}),
        "host": Visitor(bearer(played.node1.credential), cookie=played.node1.credential),
        "borrowed": Visitor(through(played.node1, MAX), played.node1.agent.vouch(MAX.account)),
        "crossed": Visitor({}, cookie=accounts.create_token(MAX, "as a cookie").token),
    }


def everything_stored():
    return {model: sql.select(f"SELECT * FROM {model._meta.db_table}") for model in apps.get_models()}


def test_the_table_knows_every_route_and_command(visitors):
    listed = {(row.method, row.route) for row in ROWS}
    there = {("RUN", name) for name in COMMANDS}
    manager = visitors["manager"]
    for route, view in views():
        if hasattr(view, "cls"):
            there |= {
                (method.upper(), route)
                for method in ("get", "post", "put", "patch", "delete")
                if hasattr(view.cls, method)
            }
        elif route not in NOT_IN_TABLE:
            for method in "GET", "POST":
                if (method, route) in listed or manager.send(Row("", method, route), manager.session())[1] != 405:
                    there.add((method, route))
    missing = "".join(f"\n    WHO  {method}  {route}" for method, route in sorted(there - listed))
    assert not missing, f"Say who may use these, in tests/security/{TABLE.name}, whose head tells how:{missing}"
    assert not listed - there, f"These are gone. Take them out of tests/security/{TABLE.name}."


def test_whoever_lacks_the_role_is_refused_changes_nothing_and_sees_nothing_private(visitors):
    sessions = {name: visitor.session() for name, visitor in visitors.items()}
    managers_cookie, before, faults = sessions["manager"], everything_stored(), []
    for row in ROWS:
        for name in visitors.keys() - row.admitted:
            session = managers_cookie if name == "crossed" and not row.is_page else sessions[name]
            refused, status, text = visitors[name].send(row, session)
            if not refused or (PRIVATE in text and name != "owner"):
                faults.append(f"{name} got {status} for {' '.join(row[1:])}: {text[-200:]}")
        if row.is_page and row.method == "POST":
            text = visitors["manager"].send(row, managers_cookie, enforce_csrf_checks=True)[2]
            assert "That form is out of date" in text, f"{row.route} needs no CSRF token"
    assert not faults, "\n".join(faults)
    assert everything_stored() == before


def test_whoever_has_the_role_is_admitted_and_another_user_sees_nothing_private(visitors):
    faults = []
    for row in ROWS:
        name = row.admitted[0]
        refused, status, text = visitors[name].send(row, visitors[name].session())
        is_gone = "you have no token" in text.lower()  # an earlier row has revoked it
        if (
            (refused and row.who != "anyone" and not is_gone)
            or status in (405, 500)
            or (PRIVATE in text and name == "other")
        ):
            faults.append(f"{name} got {status} for {' '.join(row[1:])}: {text[-200:]}")
    assert not faults, "\n".join(faults)


def test_a_websocket_admits_whom_its_page_does_and_only_from_our_origin(visitors):
    live = {route for route, view in views() if isinstance(view, LivePage)}
    sessions = {name: visitor.session() for name, visitor in visitors.items()}

    async def first_message(row, name, origin="https://cluster"):
        headers = {"host": "cluster", "origin": origin, "cookie": f"{COOKIE}={sessions[name]}"}
        encoded = [(key.encode(), value.encode()) for key, value in headers.items()]
        socket = WebsocketCommunicator(routing.application, SOCKET_PREFIX + row.path, encoded)
        text = (await socket.connect(60))[0] and (await socket.receive_output(60)).get("text")
        await socket.disconnect()
        return text

    async def walk():
        for row in (row for row in ROWS if row.is_page and row.method == "GET"):
            for name in ("anonymous", "host", "other", "operator") if row.route in live else ("manager",):
                text = await first_message(row, name)
                assert bool(text) == (row.route in live and name in row.admitted), (row, name)
                assert PRIVATE not in (text or ""), (row, name)
            assert not await first_message(row, "manager", "https://cluster.other.example"), row

    try:
        asyncio.run(walk())
    finally:  # the next test has another database
        feeds._thread.submit(connections.close_all).result()

import time

import pytest
from django.db.models import F
from django.test import Client

from gridweb.accounts import throttle
from gridweb.accounts.models import Password, Throttle
from gridweb.cluster.kinds.people import MANAGER
from gridweb.dashboard.sessions import COOKIE
from gridweb.language.errors import Denied, Invalid, LimitReached
from gridweb.services import accounts, configuration, sign_in
from support.browsing import signed_in, words
from support.cluster import ALICE, BOB, ROOT
from support.doors import api, through, token_of

SECRET = "correct horse, ünïcode"


def who(name, password=SECRET):
    return accounts.signed_in(sign_in.with_password(name, password))


def guess(name, times):
    for _ in range(times):
        with pytest.raises(Denied, match="the name or the password is wrong"):
            who(name, "wrong")


def test_a_password_is_stored_hashed_and_signs_its_owner_in(played):
    assert api(token_of(ALICE), "POST", "passwords", {"password": SECRET}).status_code == 200
    assert SECRET not in repr(list(Password.objects.values()))
    assert api(token_of(ALICE), "GET", "me").json()["has_password"]
    browser = Client()
    wrong = browser.post("/sign-in/password", {"name": "<b>alice", "password": SECRET})
    assert (wrong.status_code, b"<b>" in wrong.content) == (403, False)
    browser.post("/sign-in/password", {"name": " alice ", "password": SECRET})
    assert accounts.signed_in(browser.cookies[COOKIE].value) == ALICE


def test_the_form_needs_its_csrf_token(played):
    sign_in.set_password(ALICE, "alice", SECRET)
    answer = Client(enforce_csrf_checks=True).post("/sign-in/password", {"name": "alice", "password": SECRET})
    assert (answer.status_code, COOKIE in answer.cookies) == (403, False)


@pytest.mark.parametrize("password", ["", "short", "x" * 1025, "two lines\nof some length", "half a pair \ud800 of it"])
def test_a_password_that_is_short_or_cannot_be_typed_is_refused(played, password):
    with pytest.raises(Invalid, match="12 to 1024"):
        sign_in.set_password(ALICE, "alice", password)


def test_guesses_slow_down_one_name_and_neither_other_users_nor_links(played):
    sign_in.set_password(ALICE, "alice", SECRET)
    sign_in.set_password(BOB, "bob", SECRET)
    guess("alice", 3), guess("ALICE", 2), guess("no-such-user", 5)
    for name in "alice", "no-such-user":
        with pytest.raises(LimitReached, match="wait"):
            who(name)
    assert who("bob") == BOB
    assert signed_in(ALICE).get("/jobs").status_code == 200
    Throttle.objects.update(last_at=F("last_at") - throttle.FIRST_PAUSE)
    assert who("alice") == ALICE
    guess("alice", 5)


def test_the_pause_doubles_up_to_a_quarter_of_an_hour(played):
    for tries, pause in (6, 60), (7, 120), (2000, 900):
        Throttle("alice", tries, time.time() - pause + 25).save()
        with pytest.raises(LimitReached):
            who("alice")
        Throttle("alice", tries, time.time() - pause).save()
        guess("alice", 1)


def test_a_new_password_ends_the_other_sessions_of_the_old(played):
    sign_in.set_password(ALICE, "alice", SECRET)
    stolen, own = sign_in.with_password("alice", SECRET), Client()
    own.post("/sign-in/password", {"name": "alice", "password": SECRET})
    assert "differ" in words(own.post("/account/password", {"password": SECRET * 2, "again": SECRET}))
    own.post("/account/password", {"password": SECRET * 2, "again": SECRET * 2})
    assert (accounts.signed_in(stolen), own.get("/jobs").status_code) == (None, 200)
    guess("alice", 1)
    assert who("alice", SECRET * 2) == ALICE
    own.post("/account/password/remove")
    with pytest.raises(Denied):
        who("alice", SECRET * 2)


def test_only_a_manager_gives_someone_else_a_password_and_only_for_a_unix_account(played):
    with pytest.raises(Denied, match="must be manager"):
        sign_in.set_password(ALICE, "nobody", SECRET)
    with pytest.raises(Denied, match="no Unix account"):
        sign_in.set_password(ROOT, "no-such-user", SECRET)
    sign_in.set_password(ROOT, "nobody", SECRET)
    assert who("nobody").account.uid == 65534


def test_a_password_that_was_set_on_a_hosts_word_gives_no_role(played):
    configuration.create(ROOT, MANAGER, {"alice": {}})
    api(through(played.node1, ALICE), "POST", "commands/gridweb/password", {"password": SECRET})
    assert accounts.who_am_i(who("alice")).role == "user"


def test_the_admin_can_turn_passwords_off(played, ways_file):
    sign_in.set_password(ALICE, "alice", SECRET)
    ways_file.write_bytes(b"\xef\xbb\xbf\r\npasswords = false\r\n")
    assert "Password" not in words(Client().get("/"))
    with pytest.raises(Denied, match="takes no passwords"):
        who("alice")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("pasword = true", "unknown field `pasword`"),
        ("[ldap", "Expected ']'"),
        ('[ldap]\nurl = "ldaps://a"\nbase = "o=a"', "missing required field `rule`"),
        ('[ldap]\nurl = "ldaps://a"\nbase = "o=a"\nrule = {source = "uid", pattern = ".*"}', "exactly one group"),
        ('[oidc]\nissuer="http://a"\nclient_id=""\nclient_secret=""\nrule={source="sub", pattern="(a)"}', "https://"),
    ],
)
def test_a_wrong_file_is_named_and_leaves_links_working(played, ways_file, text, complaint):
    ways_file.write_text(text)
    assert complaint in words(Client().get("/"))
    assert signed_in(ALICE).get("/account").status_code == 200

import os
import pwd

import pytest

from gridweb.cluster import setup
from gridweb.cluster.kinds.hosts import ADMIN_HOST
from gridweb.cluster.kinds.people import MANAGER, OPERATOR
from gridweb.dispatch import hosts
from gridweb.language.errors import Conflict, Denied
from gridweb.language.spec import JobSpec
from gridweb.services import access, accounts, agents, configuration, pe_tasks, sign_in, submission
from gridweb.services.identity import PEER_UID
from gridweb_agent.wire import JoinRequest, JoinToken
from support.browsing import signed_in
from support.cluster import ALICE, BOB, ROOT, user
from support.commands import command
from support.doors import api, bearer, through, token_of

PASSWORD = "correct horse battery"


def status(headers):
    return api(headers, "GET", "me").status_code


def test_who_am_i_gives_the_role_that_this_credential_has(played):
    configuration.create(ROOT, OPERATOR, {"alice": {}})
    callers = token_of(ROOT), token_of(ALICE), through(played.node1, ALICE), token_of(BOB)
    found = [api(headers, "GET", "me").json() for headers in callers]
    assert [f"{me['name']}@{me['host']} {me['role']}" for me in found] == [
        *("root@master manager", "alice@master operator", "alice@node1 user", "bob@master user")
    ]


def test_disabling_ends_every_way_in_and_enabling_brings_no_credential_back(played):
    token, browser, link = token_of(ALICE), signed_in(ALICE), accounts.sign_in_path(ALICE)
    sign_in.set_password(ALICE, "alice", PASSWORD)
    job, bobs = played.submit(), token_of(BOB)
    assert api(token_of(ROOT), "POST", "users/actions", {"action": "disable", "user": "alice"}).status_code == 200
    assert [each["name"] for each in api(token_of(ROOT), "GET", "users/disabled").json()] == ["alice"]
    assert (status(through(played.node1, ALICE)), status(bobs), played.job(job).state) == (403, 200, "waiting")
    with pytest.raises(Denied, match="has disabled"):
        accounts.sign_in_path(ALICE)
    access.enable_user(ROOT, "alice")
    assert status(through(played.node1, ALICE)) == 200
    assert (status(token), browser.get("/jobs").status_code, browser.get(link).status_code) == (401, 403, 403)
    with pytest.raises(Denied):
        sign_in.with_password("alice", PASSWORD)


def test_a_disabled_user_is_refused_on_the_local_socket(played):
    access.disable_user(ROOT, "daemon")
    assert "has disabled" in api({}, "GET", "me", **{PEER_UID: 1}).json()["error"]["message"]


def test_a_manager_cannot_lock_everyone_out(played):
    configuration.create(ROOT, MANAGER, {"alice": {}})
    for name in "alice", pwd.getpwuid(os.geteuid()).pw_name:
        with pytest.raises(Conflict):
            access.disable_user(ALICE, name)


def test_revoking_a_host_ends_all_that_rests_on_its_word(played):
    def made_on(host, caller):
        api(through(host, caller), "POST", "passwords", {"password": PASSWORD})
        return bearer(api(through(host, caller), "POST", "tokens", {"label": "x"}).json()["token"])

    there, elsewhere = made_on(played.node1, ALICE), made_on(played.node2, BOB)
    for_any, for_other = (JoinToken.parse(agents.create_join_token(ROOT, host).token) for host in (None, "node3"))
    assert api(token_of(ROOT), "POST", "host-credentials/revoke", {"host": "NODE1"}).status_code == 200
    assert [each.host for each in access.host_credentials(ROOT)] == ["node2"]
    assert [status(each) for each in (through(played.node1, ALICE), there, elsewhere)] == [401, 401, 200]
    assert not hosts.is_heard("node1")
    assert sign_in.with_password("bob", PASSWORD)
    with pytest.raises(Denied):
        sign_in.with_password("alice", PASSWORD)
    with pytest.raises(Denied, match="not valid"):
        agents.join(JoinRequest(for_any.secret, "node9", 1))
    agents.join(JoinRequest(for_other.secret, "node3", 1))


@pytest.mark.parametrize("name", ["", "a\nb", "x" * 256, "\ud800", "root"])
def test_a_host_vouches_for_no_name_that_no_ordinary_user_can_have(played, name):
    assert status(through(played.node1, user(name, 2001))) == 403


@pytest.fixture
def borrowed(played):
    """The manager alice, as root on node1 can become her. node2 is an admin host."""
    configuration.create(ROOT, MANAGER, {"alice": {}})
    configuration.create(ROOT, ADMIN_HOST, {"node2": {}})
    return played.node1.agent.vouch(ALICE.account)


def test_a_link_that_was_made_on_a_hosts_word_gives_no_role(borrowed):
    browser = signed_in(borrowed)
    assert (browser.get("/jobs").status_code, browser.get("/account/access").status_code) == (200, 403)


def test_a_job_cannot_carry_a_borrowed_name_to_an_admin_host(played, borrowed):
    wanted = {"resources": {"hostname": "node2"}}
    carried, own = played.submit(borrowed, **wanted), played.submit(ALICE, **wanted)
    bobs, anywhere = played.submit(played.node1.agent.vouch(BOB.account), **wanted), played.submit(borrowed)
    altered = played.submit(ALICE, hold=True, **wanted)
    assert command(f"qalter -v BASH_ENV=/tmp/x -h U {altered}", caller=borrowed).status == 0
    played.settle()
    places = [[run.host for run in played.runs(job)] for job in (carried, altered, own, bobs, anywhere)]
    assert places == [[], [], ["node2"], ["node2"], ["node1"]]
    assert "admin host" in submission.preview(borrowed, JobSpec(command="true", queues=["*@node2"])).summary


def test_a_borrowed_name_is_kept_off_a_server_that_starts_while_its_job_waits(played, borrowed):
    carried, own = (played.submit(caller, resources={"hostname": "node1"}) for caller in (borrowed, ALICE))
    setup.enrol_server("node1")
    played.settle()
    assert [len(played.runs(job)) for job in (carried, own)] == [0, 1]


def test_a_borrowed_name_cannot_reach_into_a_job_on_an_admin_host(played, borrowed):
    job = played.submit(ALICE, resources={"hostname": "node2"})
    played.settle()
    with pytest.raises(Denied, match="admin host"):
        pe_tasks.open_shell(borrowed, job, 1, {})
    assert "admin host" in command(f"qalter -v BASH_ENV=/tmp/x {job}", caller=borrowed).out

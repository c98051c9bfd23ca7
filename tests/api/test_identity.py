import json
import re

import pytest

from gridweb.accounts.models import Credential
from gridweb.cluster.kinds.hosts import ADMIN_HOST
from gridweb.cluster.kinds.people import MANAGER
from gridweb.language.errors import Denied
from gridweb.services import accounts, configuration
from gridweb_agent.wire import VOUCH_HEADER, encode
from support.cluster import ALICE, BOB, ROOT, PlayedHost


def vouching(caller):
    return {VOUCH_HEADER: encode(caller.account).decode()}


def test_every_documented_operation_needs_a_credential(api_with):
    anonymous = api_with(None)
    document = anonymous("GET", "schema").json()
    operations = [(method, path) for path, methods in document["paths"].items() for method in methods]
    assert len(operations) > 30
    for method, path in operations:
        assert anonymous(method, re.sub(r"\{\w+\}", "1", path.removeprefix("/api/v1/"))).status_code == 401, path
    references = set(re.findall(r'#/components/schemas/([^"]+)', json.dumps(document)))
    assert references <= set(document["components"]["schemas"])


def test_a_token_is_stored_hashed_and_can_be_revoked(api_with, alice, bob):
    made = alice("POST", "tokens", {"label": "ci"}).json()
    assert made["token"] not in repr(list(Credential.objects.values()))
    assert api_with(made["token"])("GET", "jobs").status_code == 200
    assert bob("DELETE", f"tokens/{made['id']}").status_code == 404
    assert alice("DELETE", f"tokens/{made['id']}").status_code == 204
    assert api_with(made["token"])("GET", "jobs").status_code == 401


def test_a_sign_in_link_works_once_and_is_no_token(api_with):
    secret = accounts.sign_in_path(ALICE).rpartition("/")[2]
    assert api_with(secret)("GET", "jobs").status_code == 401
    assert accounts.signed_in(accounts.sign_in(secret)) == ALICE
    with pytest.raises(Denied):
        accounts.sign_in(secret)


def test_a_user_cannot_vouch_or_speak_as_a_host(alice):
    alice("POST", "jobs", {"command": "true"}, **vouching(BOB))
    assert alice("GET", "jobs/1").json()["owner"] == "alice"
    assert alice("POST", "agent/orders", {"after": 0, "settings_stamp": ""}).status_code == 403
    assert alice("POST", "hosts/join-tokens").status_code == 403


def test_a_host_vouches_for_ordinary_users_only(played, api_with):
    host, desk = api_with(played.node1.credential), api_with(PlayedHost("desk", only_user="bob").credential)
    statuses = [api("GET", "jobs", **vouching(who)).status_code for api in (host, desk) for who in (ALICE, BOB, ROOT)]
    assert statuses == [200, 200, 403, 403, 200, 403]
    assert host("GET", "jobs").status_code == 403


def test_a_vouched_manager_and_its_tokens_have_power_only_from_an_admin_host(played, api_with):
    configuration.create(ROOT, MANAGER, {"alice": {}})
    token = api_with(played.node1.credential)(
        "POST", "commands/gridweb/token", {"label": "x"}, **vouching(ALICE)
    ).json()
    assert api_with(token["token"])("POST", "hosts/join-tokens").status_code == 403
    configuration.create(ROOT, ADMIN_HOST, {"node1": {}})
    assert api_with(token["token"])("POST", "hosts/join-tokens").status_code == 201


@pytest.mark.parametrize(("token_for", "status"), [(None, 403), ("master", 201)])
def test_an_admin_hosts_name_gives_roles_only_with_a_token_made_for_it(api_with, token_for, status):
    configuration.create(ROOT, MANAGER, {"alice": {}})
    host = api_with(PlayedHost("master", token_for=token_for).credential)
    token = host("POST", "commands/gridweb/token", {"label": "x"}, **vouching(ALICE)).json()["token"]
    assert host("POST", "hosts/join-tokens", {}, **vouching(ALICE)).status_code == status
    assert api_with(token)("POST", "hosts/join-tokens", {}).status_code == status
    with pytest.raises(Denied, match="is for the host"):
        PlayedHost("other", token_for="master")


def test_a_query_that_an_endpoint_does_not_take_is_refused(played, alice):
    job = played.submit()
    answer = alice("POST", "jobs/actions?dry_run=true", {"action": "delete", "jobs": [job]})
    assert (answer.json()["error"]["field"], played.job(job).state) == ("dry_run", "waiting")


def test_a_wrong_join_token_is_refused(api_with):
    answer = api_with(None)("POST", "agent/join", {"secret": "gw_guess", "host": "node9", "processors": 1})
    assert answer.status_code == 403

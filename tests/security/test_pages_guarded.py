import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.test import Client

from gridweb.services import accounts
from support.browsing import signed_in
from support.cluster import ALICE
from support.doors import api


@pytest.mark.parametrize("secure", [True, False])
def test_cookies_are_hidden_from_scripts_and_bound_to_tls_where_it_is_spoken(played, secure):
    browser = Client()
    browser.get("/", secure=secure)
    answer = browser.get(accounts.sign_in_path(ALICE), secure=secure)
    assert [(bool(each["secure"]), each["httponly"]) for each in browser.cookies.values()] == [(secure, True)] * 2
    assert ("Strict-Transport-Security" in answer) == secure


def test_no_page_allows_an_inline_script_or_a_frame(played):
    browser = signed_in(ALICE)
    for answer in Client().get("/"), browser.get("/jobs"), browser.get("/none"), api({}, "GET", "docs"):
        policy = dict(each.strip().split(" ", 1) for each in answer["Content-Security-Policy"].split(";"))
        assert (policy["default-src"], policy["frame-ancestors"], "script-src" in policy) == ("'self'", "'none'", False)


def test_djangos_checks_for_deployment_find_nothing(tmp_path):
    manage = [sys.executable, Path(__file__).parents[2] / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(manage, env=os.environ | {"GRIDWEB_DATA": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

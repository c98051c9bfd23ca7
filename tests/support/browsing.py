"""Looking at the dashboard: in Chromium, or through Django's client with no browser."""

import html
import re
from pathlib import Path

from django.test import Client

from gridweb.services.accounts import sign_in_path

AXE = (Path(__file__).parents[1] / "browser/vendor/axe.min.js").read_text()
HTMX = {"HX-Request": "true"}


def audit(page):
    """No serious finding of axe-core's, and nothing wider than the window."""
    page.evaluate(AXE)
    findings = page.evaluate("axe.run({resultTypes: ['violations']}).then(results => results.violations)")
    serious = [finding for finding in findings if finding["impact"] in ("serious", "critical")]
    assert [(finding["id"], finding["nodes"][0]["html"]) for finding in serious] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def follow(control):
    """Click what leads to another page. That is shown before its scripts have run, and is deaf until then."""
    with control.page.expect_event("load"):
        control.click()


def signed_in(caller, **options):
    client = Client(**options)
    client.get(sign_in_path(caller))
    return client


def words(response):
    """A page's text, with single blanks."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.content.decode())).split())

"""Each link in the manual leads somewhere, and the README leads to each page."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
README, DOCS = CHECKOUT / "README.md", sorted((CHECKOUT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def links(page):
    """As (file, anchor), for those within the checkout."""
    targets = re.findall(r"\]\((?![a-z]+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / (file or page.name)).resolve(), anchor) for file, anchor in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *DOCS], ids=lambda page: page.name)
def test_each_link_resolves(page):
    def resolves(file, anchor):
        return file.exists() and (not anchor or anchor in anchors(file))

    assert [link for link in links(page) if not resolves(*link)] == []


def test_the_readme_names_each_page():
    assert {page.resolve() for page in DOCS} - {file for file, _ in links(README)} == set()

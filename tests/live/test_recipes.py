"""The manual's pages for scripts, run as they stand. Each `text` block is what the code before it prints."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def no_profile(cluster):
    cluster.run("qconf", "-mattr", "queue", "shell", "/bin/dash", "all.q")


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_curl_recipes(cluster):
    remote = {"GRIDWEB_URL": cluster.url, "GRIDWEB_TOKEN": cluster.run("gridweb", "token").stdout.strip()}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", blocks("recipes.md", "bash")],
        cwd=cluster.work,
        env=cluster.env | remote | {"no_proxy": "*"},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (done.stderr, done.stdout, done.returncode) == ("", blocks("recipes.md", "text"), 0)


def test_the_python_example(cluster):
    assert cluster.run("python", "-c", blocks("python.md", "python")).stdout == blocks("python.md", "text")

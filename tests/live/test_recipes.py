"""The manual's examples, run as they stand. Each `text` block is what the code before it prints."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.processes import BIN

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL))


def check_in_bash(cluster, page, **env):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", blocks(page, "bash")],
        cwd=cluster.work,
        env=cluster.env | env,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (done.stderr, done.stdout, done.returncode) == ("", blocks(page, "text"), 0)


def test_the_first_job(cluster):
    check_in_bash(cluster, "first-job.md", PATH=f"{BIN}:{cluster.env['PATH']}")


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_curl_recipes(cluster):
    token = cluster.run("gridweb", "token").stdout.strip()
    check_in_bash(cluster, "recipes.md", GRIDWEB_URL=cluster.url, GRIDWEB_TOKEN=token, no_proxy="*")


def test_the_python_example(cluster):
    assert cluster.run("python", "-c", blocks("python.md", "python")).stdout == blocks("python.md", "text")

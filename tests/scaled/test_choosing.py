"""Which deployment a server takes, and what it says when it cannot."""

import pytest

pytestmark = pytest.mark.sqlite


def test_the_default_server_needs_neither_psycopg_nor_redis(unstarted):
    for name in "psycopg", "redis":
        (unstarted.directory / f"{name}.py").write_text("raise ImportError")
    unstarted.env["PYTHONPATH"] = str(unstarted.directory)
    unstarted.start("--no-agent")
    assert "all.q" in unstarted.run("qconf", "-sql").stdout


@pytest.mark.parametrize(
    ("command", "variables", "complaint"),
    [
        ("up", {"REDIS_URL": "unix:///nowhere"}, "only together with DATABASE_URL"),
        ("up", {"DATABASE_URL": "mysql://me:secret@/grid"}, "DATABASE_URL must look like"),
        ("up", {"DATABASE_URL": "postgresql://me:secret@/grid?host=/nowhere"}, "cannot use the database"),
        ("up --web-only", {}, "--web-only needs DATABASE_URL"),
        ("up --url grid", {}, "--url takes"),
        ("worker", {}, "needs DATABASE_URL"),
        ("move-to-postgresql", {}, "no SQLite cluster"),
    ],
)
def test_a_refusal_names_its_cause_and_no_password(unstarted, command, variables, complaint):
    listen = ["--listen", "127.0.0.1:0"] * command.startswith("up")
    done = unstarted.run("gridweb", *command.split(), "--data", unstarted.work, *listen, check=False, **variables)
    assert (done.returncode, len(done.stderr.splitlines()) <= 2, "secret" in done.stderr) == (1, True, False)
    assert complaint in done.stderr

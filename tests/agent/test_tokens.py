import os
import signal

import pytest

from gridweb_agent.wire import Hook


@pytest.fixture
def hooks(node):
    return {
        "set_token": Hook([node.program("set", f"echo $1 >>{node.work}/token.$JOB_ID; echo TICKET=t$JOB_ID"), "ann"]),
        "clear_token": Hook([node.program("clear", f"rm {node.work}/token.$JOB_ID")]),
    }


def token_of(node, run):
    return node.work / f"token.{run.job}"


def test_a_job_has_its_credentials_from_its_prolog_to_its_epilog(node, hooks):
    show = 'echo "$TICKET" $(cat token.$JOB_ID)'
    hook = Hook(["sh", "-c", show])
    run = node.submit(show, prolog=hook, epilog=hook, user_env={"TICKET": "mine"}, **hooks)
    assert node.ended(run).failure is None
    assert node.output(run) == f"t{run.job} ann\n" * 3
    assert not token_of(node, run).exists()


@pytest.mark.parametrize("victim", ["job", "shepherd"])
def test_credentials_are_removed_after_a_kill(node, hooks, victim):
    run = node.submit("echo $PPID; sleep 100", **hooks)
    shepherd = int(node.printed(run, "\n"))
    assert token_of(node, run).exists()
    if victim == "job":
        node.order(run, "kill")
    else:
        os.kill(shepherd, signal.SIGKILL)
    assert node.ended(run).failure in ("killed", "lost")
    assert not token_of(node, run).exists()


def test_credentials_are_renewed(node, hooks):
    node.run("until [ $(wc -l <token.$JOB_ID) -ge 3 ]; do sleep 0.02; done", renew_token_seconds=0.05, **hooks)


def test_a_refusal_of_credentials_asks_for_the_error_state_in_its_own_words(node):
    refuse = Hook(["sh", "-c", 'echo "no ticket${SECRET}" >&2; exit 3'])
    end = node.ended(node.submit("true", set_token=refuse, user_env={"SECRET": "leaked"}))
    assert (end.hook_status, end.reason) == (100, "set_token_cmd exited with status 3: no ticket")


def test_credentials_that_stay_behind_are_the_fault_of_the_host(node):
    end = node.ended(node.submit("true", clear_token=Hook(["false"])))
    assert (end.failure, end.reason) == ("epilog", "clear_token_cmd exited with status 1")

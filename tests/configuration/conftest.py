from dataclasses import dataclass

import pytest

from gridweb.accounts.caller import Caller
from gridweb.cluster.setup import create_cluster, enrol_hosts
from gridweb.commands import qconf as command
from gridweb.commands.call import Call, Edit, Invocation, Need
from gridweb_agent.wire import Account


def caller_named(name):
    return Caller(Account(name, 1000, name, 1000), "master")


@dataclass
class Said:
    out: str
    err: str
    status: int


@pytest.fixture
def cluster(db):
    """Its manager is boss, and all.q has four slots on each of node1 to node3."""
    create_cluster("boss", "master")
    enrol_hosts({"node1": 4, "node2": 4, "node3": 4})


@pytest.fixture
def boss(cluster):
    return caller_named("boss")


@pytest.fixture
def ann(cluster):
    return caller_named("ann")


@pytest.fixture
def qconf(boss):
    """Plays the front end. Every file that is asked for holds `file`, and `editor` maps text to text."""

    def run(*argv, file="", editor=None, caller=boss, **sent):
        invocation = Invocation(list(argv), **sent)
        while True:
            call = Call(caller, invocation)
            try:
                command.run(call)
            except Need as need:
                if need.what == "file":
                    invocation.files[need.text] = file
                else:
                    invocation.edit = Edit(editor(need.text), need.note)
            else:
                return Said("\n".join(call.stdout), "\n".join(call.stderr), call.status)

    return run


@pytest.fixture
def setting(qconf):
    """The text of one setting of what qconf shows."""

    def read(key, *argv):
        lines = qconf(*argv, env={"SGE_SINGLE_LINE": "1"}).out.splitlines()
        return next(line.split(maxsplit=1)[1] for line in lines if line.split()[:1] == [key])

    return read

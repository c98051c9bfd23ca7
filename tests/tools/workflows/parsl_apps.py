import os

import parsl
from grid import LINGER, eventually, lingering, was_killed
from parsl.app.errors import BashExitFailure
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.providers import GridEngineProvider


@parsl.python_app
def square(number):
    return number * number


@parsl.python_app
def total(*squares):
    return sum(squares)


@parsl.bash_app
def shell(command):
    return command


provider = GridEngineProvider(queue="all.q", walltime="00:20:00", worker_init=f"PATH={os.environ['PATH']}")
executor = HighThroughputExecutor(provider=provider, address="10.77.0.11", max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy="none", exit_mode="cleanup")):
    assert total(*map(square, range(4))).result() == 14
    error = shell("exit 3").exception()
    assert isinstance(error, BashExitFailure)
    assert error.exitcode == 3
    shell(LINGER)
    job = lingering()
    eventually(lambda: provider.status([job])[0].state == JobState.RUNNING)
assert was_killed(job)

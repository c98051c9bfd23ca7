"""The reader on real processes, which must notice nothing."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gridweb_agent.inspection.capture import _stopped, capture
from gridweb_agent.inspection.memory import Memory
from gridweb_agent.inspection.reader import Reader
from support.mpi import needs_tracing
from support.processes import eventually

pytestmark = needs_tracing
PRELUDE = "import ctypes, os, select, signal, sys, time; libc = ctypes.CDLL(None); print(flush=True)\n"


@pytest.fixture
def python():
    def start(code, *arguments):
        command = [sys.executable, "-c", PRELUDE + code, *map(str, arguments)]
        process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        process.stdout.readline()
        return process

    with ExitStack() as stack:
        yield start


def state(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]


def look_at(process):
    return next(each for each in Reader({}).sample({os.getpid(): 0}).processes if each.pid == process.pid)


def pester(process, times):
    with Memory(process.pid) as memory:
        return sum(bool(capture(memory, process.pid, process.pid, ())) for _ in range(times))


def test_a_call_that_a_stop_would_break_is_left_to_sleep_or_made_again(python):
    waiter = python("poll = select.epoll(); poll.register(0); print(libc.epoll_wait(poll.fileno(), bytes(99), 1, -1))")
    eventually(lambda: "epoll_wait" in str(look_at(waiter).threads[0].stack[:1]))
    with Memory(waiter.pid) as memory:
        eventually(lambda: state(waiter) == "S")
        assert len(capture(memory, waiter.pid, waiter.pid, ()).registers) == 2
        eventually(lambda: _stopped(memory, waiter.pid))  # as when it enters the call just after it was seen running
    assert waiter.communicate(b"x")[0] == b"1\n"


def test_no_signal_is_lost_or_made_up(python):
    counter = python(
        "got = []; sent = 0\n"
        "for number in signal.SIGUSR1, signal.SIGCONT: signal.signal(number, lambda number, _: got.append(number))\n"
        "while not select.select([0], [], [], 0)[0]: signal.raise_signal(signal.SIGUSR1); sent += 1\n"
        "print(got == [signal.SIGUSR1] * sent)"
    )
    assert pester(counter, 60)
    assert counter.communicate(b"x")[0] == b"True\n"


def test_a_reader_that_is_killed_while_it_holds_a_process_leaves_it_running(python):
    spinner = python("while not select.select([0], [], [], 0.01)[0]: pass\nprint('went on')")
    holding = "from gridweb_agent.inspection import capture\nwhile not capture._seize(int(sys.argv[1])): pass\ninput()"
    reader = python(holding, spinner.pid)
    eventually(lambda: state(spinner) == "t")
    reader.kill()
    assert spinner.communicate(b"x", timeout=60)[0] == b"went on\n"


def test_a_stopped_process_has_a_stack_and_stays_stopped(python):
    sleeper = python("time.sleep(900)")
    sleeper.send_signal(signal.SIGSTOP)
    eventually(lambda: state(sleeper) == "T")
    eventually(lambda: look_at(sleeper).threads[0].stack)
    eventually(lambda: state(sleeper) == "T")


def test_a_process_that_may_not_be_traced_is_listed_with_the_reason(python):
    reader = python(
        "from gridweb_agent.inspection.reader import Reader\n"
        "if os.geteuid() == 0: os.setuid(65534)\n"
        "libc.prctl(4, 0)  # not dumpable, and nor is its child\n"
        "os.fork() or os._exit(len(os.read(0, 1)))\n"
        "print(Reader({}).sample({os.getpid(): 0}).processes[0].problem, flush=True)"
    )
    assert reader.stdout.readline().startswith(b"its owner may not trace it")

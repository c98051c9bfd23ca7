"""Waiting for a shepherd's children, and watching over the job's own process until it ends."""

import math
import os
import signal
import time
from collections.abc import Callable, Collection

from gridweb_agent.shepherd import limits
from gridweb_agent.shepherd.channel import Channel
from gridweb_agent.shepherd.checkpoints import Checkpoints
from gridweb_agent.shepherd.control import DELETED, Action, Control
from gridweb_agent.shepherd.failure import Failed
from gridweb_agent.shepherd.tree import Tree
from gridweb_agent.shepherd.usage import Meter, proportional_rss
from gridweb_agent.wire import End, Hook, Launch

ANNOUNCE_SECONDS = 0.01  # a job that ends sooner has its start told with its end
FIRST_SAMPLE_SECONDS = 0.25  # the pause between samples doubles from this...
LIMITED_SAMPLE_SECONDS = 0.5  # ...up to this for a job with a limit to hold...
SAMPLE_SECONDS = 4  # ...and this for any other
KILL_RETRY_SECONDS = 0.2


class Children:
    def __init__(self, channel: Channel, tree: Tree) -> None:
        self.channel, self.tree = channel, tree
        self.meter: Meter | None = None
        self.statuses: dict[int, int | None] = {}  # of the children that were entered here
        self._any = False

    def reap(self, pid: int = 0) -> int | None:
        """Collect all that have ended, orphans too. Gives the wait status of `pid`, if it is among them."""
        found = None
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                if self.meter:
                    self.meter.count_reaped(ended[2])
                if ended[0] in self.statuses:
                    self.statuses[ended[0]] = ended[1]
                if ended[0] == pid:
                    found = ended[1]
            self._any = True
        except ChildProcessError:
            self._any = False
        return found

    def living(self) -> list[int]:
        return [process.pid for process in self.tree.processes()] if self._any else []

    def wait(self, seconds: float) -> None:
        """Wait for anything to happen, and show the agent that its orders are heard."""
        channel = self.channel
        channel.wait(seconds)
        if channel.status.wanted != channel.wanted:
            channel.status.wanted = channel.wanted
            channel.tell()

    def wait_for(self, pid: int, killable: bool = False, seconds: float = math.inf) -> int:
        """The exit code, negative for a signal. All are killed on the agent's order, or when the time is up."""
        deadline = time.monotonic() + seconds
        while (status := self.reap(pid)) is None:
            if killable and self.channel.wanted == "kill":
                self.kill_all()
                raise Failed(*DELETED)
            if time.monotonic() >= deadline:
                self.kill_all()
                raise TimeoutError
            self.wait(SAMPLE_SECONDS)
        return os.waitstatus_to_exitcode(status)

    def kill_all(self, sparing: Collection[int] = ()) -> None:
        # As a subreaper with no child has no descendant, a job that left nothing behind costs no search.
        self.reap()
        while self._any:
            if not self.tree.signal(signal.SIGKILL, sparing) and sparing:
                return
            self.wait(KILL_RETRY_SECONDS)
            self.reap()


class Watch:
    def __init__(
        self, children: Children, launch: Launch, helpers: Collection[int], start: Callable[[Hook], int]
    ) -> None:
        self._children, self._limits, self._helpers = children, launch.limits, helpers
        self._meter = children.meter = Meter()
        now = time.monotonic()
        self._control = Control(launch, now)
        plan = launch.checkpointing
        self._checkpoints = plan and Checkpoints(plan, self._control, now, start, children.statuses.get)
        self._nice: int | None = None
        self._announce_at: float | None = now + ANNOUNCE_SECONDS
        self._pause = FIRST_SAMPLE_SECONDS
        self._sample_at = now + self._pause

    def until_end(self, pid: int, act: Callable[[Action], None]) -> End:
        children, control, checkpoints = self._children, self._control, self._checkpoints
        want = checkpoints.step if checkpoints else control.want
        status = None
        while status is None:
            now = time.monotonic()
            if self._announce_at and now >= self._announce_at:
                self._announce_at = None
                children.channel.tell()
            usage = self._sample(now) if now >= self._sample_at else {}
            ordered = control.cut_off() if children.channel.cut_off else want(children.channel.wanted, now)
            for action in ordered + control.tick(now, usage):
                act(action)
            self._follow_nice()
            deadline = min(control.deadline(), checkpoints.deadline() if checkpoints else math.inf)
            children.wait(min(self._announce_at or self._sample_at, deadline) - now)
            status = children.reap(pid)
        end = End(time.time())
        if checkpoints and checkpoints.migrating:
            self._finish_migration(checkpoints)
        children.kill_all(self._helpers)
        children.meter = None
        end.usage = self._meter.total() | (checkpoints.usage() if checkpoints else {})
        self._explain(end, status)
        return end

    def _follow_nice(self) -> None:
        if (nice := self._children.channel.nice) is not None and nice != self._nice:
            self._nice = nice
            self._children.tree.renice(nice, self._helpers)

    def _finish_migration(self, checkpoints: Checkpoints) -> None:
        """The command may end the job first, and store its checkpoint afterwards."""
        checkpoints.conclude()
        checkpoints.collect(time.monotonic())
        while checkpoints.command and self._children.channel.wanted != "kill":
            self._children.wait(SAMPLE_SECONDS)
            self._children.reap()
            checkpoints.collect(time.monotonic())

    def _sample(self, now: float) -> dict[str, float]:
        longest = LIMITED_SAMPLE_SECONDS if limits.any_measured(self._limits) else SAMPLE_SECONDS
        self._pause = min(2 * self._pause, longest)
        self._sample_at = now + self._pause
        processes = self._children.tree.processes(self._helpers)
        channel = self._children.channel
        usage = channel.status.usage = self._meter.sample(processes)
        if self._checkpoints:
            usage.update(self._checkpoints.usage())
        channel.tell_unless_behind()
        if limits.exceeded(self._limits, {"rss": usage["rss"]}):
            return {**usage, "rss": proportional_rss(processes)}
        return usage

    def _explain(self, end: End, status: int) -> None:
        if os.WIFEXITED(status):
            end.exit_status = os.WEXITSTATUS(status)
        else:
            end.signal, end.core_dumped = os.WTERMSIG(status), os.WCOREDUMP(status)
        cpu, most_cpu = end.usage.get("cpu", 0), self._limits.get("h_cpu")
        cgroup = self._children.tree.cgroup
        if self._control.verdict:
            end.failure, end.reason = self._control.verdict
        elif cgroup and cgroup.ran_out_of_memory():
            most = self._limits["h_rss"]
            end.failure, end.reason = "limit", f"killed: {limits.overrun('h_rss', most, most)}"
        elif end.signal == signal.SIGKILL and most_cpu is not None and cpu >= 0.9 * most_cpu:
            # The kernel was quicker than the next sample. It counts in ticks, so may fall a little short.
            end.failure, end.reason = "limit", f"killed: {limits.overrun('h_cpu', most_cpu, cpu)}"
        elif end.signal in (signal.SIGUSR1, signal.SIGXCPU) and self._control.warnings:
            end.reason = f"ended by a warning: {'; '.join(self._control.warnings.values())}"

"""When a running job is warned, stopped, continued and killed. No I/O and no clock: events in, actions out."""

import math
import signal
from collections.abc import Mapping
from typing import NamedTuple

from gridweb_agent.shepherd.limits import exceeded
from gridweb_agent.wire import Failure, Hook, Launch, Wanted

Action = Hook | int  # a command to run, or a signal to send


class Verdict(NamedTuple):
    failure: Failure
    reason: str


DELETED = Verdict("killed", "killed on the server's order")
CUT_OFF = Verdict("cut_off", "killed to be rescheduled: its host had lost touch with the server")


def action_of(method: Hook | str | None, default: int) -> Action:
    if isinstance(method, Hook):
        return method
    if method and method.isdecimal() and int(method) in signal.valid_signals():
        return int(method)
    return signal.Signals.__members__.get("SIG" + (method or "").upper().removeprefix("SIG"), default)


class Control:
    def __init__(self, launch: Launch, started_at: float) -> None:
        self._launch = launch
        self._started_at = started_at
        self._wanted: Wanted = "run"
        self._suspended = False
        self._suspend_at = self._terminate_at = self._kill_at = self._soft_end_at = math.inf
        self._renew_at = started_at + (launch.renew_token_seconds or math.inf)
        self.warnings: dict[str, str] = {}  # by soft limit
        self.verdict: Verdict | None = None  # why it is being ended

    def deadline(self) -> float:
        """When `tick` next has something to do."""
        times = [self._suspend_at, self._terminate_at, self._kill_at, self._renew_at]
        if not self.verdict:
            limits = self._launch.limits
            times.append(self._soft_end_at)
            times += (
                self._started_at + limits[name] for name in ("s_rt", "h_rt") if name in limits.keys() - self.warnings
            )
        return min(times)

    def want(self, wanted: Wanted, now: float) -> list[Action]:
        if self.verdict or wanted == self._wanted:
            return []
        self._wanted = wanted
        if wanted == "kill":
            return self.end(DELETED, now)
        if wanted == "run":
            return self._resume()
        if not self._launch.notify:
            return self._suspend()
        self._suspend_at = now + self._launch.notify_seconds
        return [signal.SIGUSR1]

    def cut_off(self) -> list[Action]:
        """With no warning and no grace, since another copy is about to start."""
        self.verdict = self.verdict or DELETED
        return [signal.SIGKILL]

    def tick(self, now: float, usage: Mapping[str, float]) -> list[Action]:
        actions = self._hold_resources(usage)
        if not self.verdict:
            actions += self._hold_time(now)
        if now >= self._renew_at and self._launch.set_token:
            self._renew_at = now + (self._launch.renew_token_seconds or math.inf)
            actions.append(self._launch.set_token)
        if now >= self._suspend_at:
            actions += self._suspend()
        if now >= self._terminate_at:
            actions += self._terminate(now)
        if now >= self._kill_at:
            self._kill_at = math.inf
            actions.append(signal.SIGKILL)
        return actions

    def _hold_resources(self, usage: Mapping[str, float]) -> list[Action]:
        actions: list[Action] = []
        for name, words in exceeded(self._launch.limits, usage).items():
            if name.startswith("h_"):  # with no grace, in which it would go on taking what others were granted
                self.verdict = self.verdict or Verdict("limit", f"killed: {words}")
                return [signal.SIGKILL]
            if name not in self.warnings:
                self.warnings[name] = words
                actions = [signal.SIGXCPU]
        return actions

    def _hold_time(self, now: float) -> list[Action]:
        passed = exceeded(self._launch.limits, {"rt": now - self._started_at})
        if "h_rt" in passed:
            return self.end(Verdict("limit", f"killed: {passed['h_rt']}"), now)
        if now >= self._soft_end_at:
            self.verdict = Verdict("limit", f"killed: {self.warnings['s_rt']}")
            return self._resume() + self._terminate(now)
        if "s_rt" in passed and "s_rt" not in self.warnings:
            self.warnings["s_rt"] = passed["s_rt"]
            self._soft_end_at = now + self._launch.notify_seconds
            return [signal.SIGUSR1]
        return []

    def _suspend(self) -> list[Action]:
        self._suspend_at = math.inf
        self._suspended = True
        return [action_of(self._launch.suspend_method, signal.SIGSTOP)]

    def _resume(self) -> list[Action]:
        self._suspend_at = math.inf
        was_suspended, self._suspended = self._suspended, False
        return [action_of(self._launch.resume_method, signal.SIGCONT)] if was_suspended else []

    def end(self, verdict: Verdict, now: float) -> list[Action]:
        self.verdict = verdict
        if self._launch.notify:
            self._terminate_at = now + self._launch.notify_seconds
            return [*self._resume(), signal.SIGUSR2]
        # A stopped process can act on nothing but SIGKILL.
        return (self._resume() if self._launch.terminate_method else []) + self._terminate(now)

    def _terminate(self, now: float) -> list[Action]:
        self._suspend_at = self._terminate_at = math.inf
        action = action_of(self._launch.terminate_method, signal.SIGKILL)
        if action != signal.SIGKILL:
            self._kill_at = now + self._launch.notify_seconds
        return [action]

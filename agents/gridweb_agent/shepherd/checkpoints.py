"""A running job's checkpoints: the periodic ones, and the migration that takes the place of a suspension."""

import math
from collections.abc import Callable

from gridweb_agent.shepherd.control import Action, Control, Verdict, action_of
from gridweb_agent.wire import CHECKPOINTS, Checkpointing, Hook, Wanted

MIGRATED = Verdict("migrated", "ended to migrate, since it was suspended")


class Checkpoints:
    """`start` runs a command and returns its pid, or 0 if it cannot. `status_of` is None while that still runs."""

    def __init__(
        self,
        plan: Checkpointing,
        control: Control,
        now: float,
        start: Callable[[Hook], int],
        status_of: Callable[[int], int | None],
    ) -> None:
        self._plan, self._control, self._start, self._status_of = plan, control, start, status_of
        self._settled_at = now + plan.settle_seconds
        self._save_at = now + (plan.interval or math.inf)
        self._end_at = math.inf
        self._stays = False  # this suspension is an ordinary one
        self._taken = 0
        self.command = 0  # the pid of the one that runs
        self.migrating = False

    def usage(self) -> dict[str, float]:
        return {CHECKPOINTS: self._taken} if self._taken else {}

    def deadline(self) -> float:
        return min(self._save_at, self._end_at)

    def step(self, wanted: Wanted, now: float) -> list[Action]:
        """In place of `Control.want`."""
        plan, control = self._plan, self._control
        self.collect(now)
        if wanted == "kill" or control.verdict:
            self._save_at = self._end_at = math.inf
            return control.want(wanted, now)
        self._stays = wanted == "suspend" and (self._stays or not plan.migrates or now < self._settled_at)
        leaving = self.migrating or (wanted == "suspend" and not self._stays)
        actions = control.want("run" if leaving else wanted, now)
        if now >= self._save_at:
            self._save_at = now + (plan.interval or math.inf)
            if wanted == "run" and not (leaving or self.command):
                actions += self._save()
        return actions + self._leave(now) if leaving else actions

    def collect(self, now: float) -> None:
        if not self.command or (status := self._status_of(self.command)) is None:
            return
        self.command = 0
        self._taken += status == 0
        if self.migrating and status == 0:
            self._end_at = now + self._plan.grace_seconds
        elif self.migrating:  # nothing was saved, so the job keeps what it has
            self.migrating, self._stays = False, True

    def conclude(self) -> None:
        """The job has ended during its migration, however the command then fares."""
        self._control.verdict = self._control.verdict or MIGRATED

    def _save(self) -> list[Action]:
        if isinstance(self._plan.save, Hook):
            self.command = self._start(self._plan.save)
            return []
        return [action_of(self._plan.save, 0)]

    def _leave(self, now: float) -> list[Action]:
        if not self._plan.migrate or now >= self._end_at:
            return self._control.end(MIGRATED, now)
        if not (self.migrating or self.command):  # a periodic checkpoint is finished first
            self.command = self._start(self._plan.migrate)
            self.migrating, self._stays = bool(self.command), not self.command
        return []

"""Plays jobs through the real scheduler. The clock jumps from one submission or end to the next."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from gridweb.cluster.resolved import Configuration
from gridweb.dispatch import share_usage
from gridweb.dispatch.launch import limits_of
from gridweb.replay.hosts import Hosts
from gridweb.replay.traces import DAY, Job
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.types import Booking, Demand, Line, Placement, WaitingJob

TICK_SECONDS = 60  # how often calendars and fading load are looked at, and the share tree's usage is brought up to date
PATIENCE = 35 * DAY  # for which a cluster may stand still with jobs that wait or are suspended


class Run(msgspec.Struct, gc=False):
    job: Job
    slots: int
    started: float
    seconds: float  # less than the job's if a limit ends it
    ends: float  # infinite while it is suspended...
    left: float = 0  # ...with these seconds to go
    contested: float = 0  # the seconds of it during which jobs of several users waited

    def usage(self, now: float) -> list[float]:
        done = self.seconds - (self.left if self.ends == math.inf else self.ends - now)
        return [amount * (done / self.job.seconds if self.job.seconds else 1) for amount in self.job.usage]


class Replay:
    """`finished` and `never` hold the outcome, the latter by reason."""

    def __init__(self, configuration: Configuration, hosts: Hosts, jobs: Sequence[Job]) -> None:
        self._configuration, self.hosts, self._jobs = configuration, hosts, jobs
        self._scheduler = Scheduler(cluster := configuration.cluster)
        self._ticks = any(each.calendar or each.load_thresholds for each in cluster.instances)
        self._now = self._moved_at = jobs[0].submitted
        self._arrived = 0
        self._categories: dict[Demand, int] = {}
        self._demands: list[Demand] = []  # by category, like the next
        self._hopeless: list[str | None] = []
        self._lines: dict[int, deque[WaitingJob]] = {}
        self._lined_up = self._scheduler.lines()
        self._owners: Counter[str] = Counter()  # of waiting jobs
        self._contested = 0.0  # a clock that runs while there are several
        self._live: dict[int, Booking] = {}  # by the number of the start, like the next two
        self._runs: dict[int, Run] = {}
        self._suspended: set[int] = set()
        self._ends: list[tuple[float, int]] = []
        self._past_usage: list[share_usage.Row] = []
        self._usage_due = -math.inf
        self.finished: list[Run] = []
        self.never: Counter[str] = Counter()

    def play(self, advance: Callable[[int], None]) -> None:
        self.hosts.report_to(self._scheduler)
        done = 0
        while (now := self._next_moment()) < math.inf:
            self._contested += (now - self._now) * (len(self._owners) > 1)
            self._now = now
            self._end_runs()
            self._admit()
            if self._lines:
                self._schedule()
            if self._scheduler.may_suspend:
                self._suspend()
            advance(len(self.finished) - done)
            done = len(self.finished)
        for category, line in self._lines.items():
            self.never[self._scheduler.explain(self._demands[category], self._now).summary] += len(line)
        self.never += Counter({"It was suspended, and never resumed.": len(self._runs)})
        advance(self.never.total())

    def _next_moment(self) -> float:
        arrival = self._jobs[self._arrived].submitted if self._arrived < len(self._jobs) else math.inf
        event = min(arrival, self._ends[0][0] if self._ends else math.inf)
        if not (self._ticks and (self._lines or self._live)) or self._now - self._moved_at > PATIENCE:
            return event
        return min(event, (self._now // TICK_SECONDS + 1) * TICK_SECONDS)

    def _end_runs(self) -> None:
        while self._ends and self._ends[0][0] <= self._now:
            ends, number = heapq.heappop(self._ends)
            if number not in self._runs or self._runs[number].ends != ends:  # it has been suspended since
                continue
            run, (demand, grant, started) = self._runs.pop(number), self._live.pop(number)
            self._scheduler.release(demand, grant, started)
            self.hosts.post(grant, -1)
            run.contested += self._contested
            self.finished.append(run)
            self._moved_at = self._now
            if self._configuration.cluster.sharing.tree:
                self._past_usage.append((demand.owner, demand.project or "", ends, *run.usage(ends)))

    def _admit(self) -> None:
        while self._arrived < len(self._jobs) and (job := self._jobs[self._arrived]).submitted <= self._now:
            category = self._category(job.demand)
            if reason := self._hopeless[category]:
                self.never[reason] += 1
            else:
                self._lines.setdefault(category, deque()).append(WaitingJob(self._arrived, job.submitted, 1))
                self._put_line(category)
                self._owners[job.demand.owner] += 1
                self._moved_at = self._now
            self._arrived += 1

    def _category(self, asked: Demand) -> int:
        if asked not in self._categories:
            self._categories[asked] = len(self._demands)
            demand = replace(asked, project=asked.project or self._configuration.default_projects.get(asked.owner))
            explanation = self._scheduler.explain(demand, self._now)
            self._demands.append(demand)
            self._hopeless.append(explanation.summary if explanation.standing == "never" else None)
        return self._categories[asked]

    def _schedule(self) -> None:
        self.hosts.report_to(self._scheduler)
        if self._configuration.cluster.sharing.tree and self._now >= self._usage_due:
            self._read_usage()
        plan = self._scheduler.plan(self._lined_up, self._now, len(self._jobs))
        for placement in plan.placements:
            self._leave_line(placement.job)
            self._start(placement)
        for job, fault in plan.broken.items():
            self._leave_line(job)
            self.never[f"It could not be scheduled: {fault}"] += 1

    def _put_line(self, category: int) -> None:
        self._lined_up.put(Line(category, self._demands[category], self._lines[category]))

    def _leave_line(self, number: int) -> None:
        job = self._jobs[number]
        category, owner = self._categories[job.demand], job.demand.owner
        self._lines[category].remove(WaitingJob(number, job.submitted, 1))  # nearly always the first
        self._put_line(category)
        if not self._lines[category]:
            del self._lines[category]
        self._owners[owner] -= 1
        if not self._owners[owner]:
            del self._owners[owner]

    def _start(self, placement: Placement) -> None:
        job, demand, grant = self._jobs[placement.job], self._demands[placement.category], placement.grant
        queue = self._configuration.queue_settings[grant.parts[0].queue, grant.parts[0].host]
        seconds = min(job.seconds, limits_of(queue, demand, grant, 1).get("h_rt", math.inf))
        number = len(self.finished) + len(self._runs)
        self._runs[number] = Run(job, grant.slots, self._now, seconds, self._now + seconds, contested=-self._contested)
        self._live[number] = demand, grant, self._now
        heapq.heappush(self._ends, (self._now + seconds, number))
        self.hosts.post(grant, 1)
        self._moved_at = self._now

    def _suspend(self) -> None:
        wanted = self._scheduler.suspensions(self._live, (), self._now).keys()
        for number in sorted(self._suspended ^ wanted):
            run = self._runs[number]
            if number in wanted:
                run.left, run.ends = run.ends - self._now, math.inf
                run.contested += self._contested
            else:
                run.ends = self._now + run.left
                run.contested -= self._contested
                heapq.heappush(self._ends, (run.ends, number))
            self.hosts.post(self._live[number][1], -1 if number in wanted else 1)
            self._moved_at = self._now
        self._suspended = set(wanted)

    def _read_usage(self) -> None:
        settings, now = self._configuration.settings, self._now
        sums = share_usage.decayed(self._past_usage, settings, now)
        self._past_usage = [(*user, now, *used.values()) for user, used in sums.items()]
        live = [
            (demand.owner, demand.project or "", None, *self._runs[number].usage(now))
            for number, (demand, _, _) in self._live.items()
        ]
        self._scheduler.set_usage(share_usage.weighed([*self._past_usage, *live], settings, now))
        self._usage_due = now + TICK_SECONDS

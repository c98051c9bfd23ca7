"""Forecasts of when jobs will start, made when somebody asks and kept until something changes.

Each is made on a thread and in a mirror of its own, so it never holds the cycle's lock. It stands still while a cycle
runs, stops when its budget is spent, and all of them together get a fixed share of one processor.
"""

import heapq
import math
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from django.db import connection

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import lines, mirror
from gridweb.jobs import rows
from gridweb.jobs.categories import category_of, demands_of
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.scheduler.forecast import STRIDE, Backlog
from gridweb.scheduler.sooner import lesser_requests
from gridweb.scheduler.types import Demand, Grant, Prospects, Sooner, Waiter

NEW_JOB = rows.MAX_ID  # stands for one that has not been submitted
MOST_CATEGORIES = 5000
CPU_SECONDS, WALL_SECONDS = 1.5, 45  # for one forecast, once the live runs are booked
CPU_SHARE, MOST_CREDIT = 0.1, 5  # seconds of CPU time are earned at this rate, and saved up to this many
PATIENCE = 0.3  # seconds for which requests wait for a new forecast
FRESH_SECONDS, OLDEST_SECONDS = 10, 90  # of an answer: when it is made anew in any case, and when it is given no more
MOST_KEPT, MOST_UNDER_WAY = 8, 3
PAUSE = 0.002
AT_THEIR_LIMIT = f"is_array AND NOT ready AND id IN (SELECT job_id FROM jobs_run WHERE {rows.LIVE})"


class Answer(NamedTuple):
    prospects: Prospects | None  # None if too many categories wait
    last_job: int
    sooner: list[Sooner]


@dataclass
class Question:
    version: Hashable = None  # of the database, when work on it last began
    asked_at: float = 0
    answered_at: float = 0
    answer: Answer | None = None
    idle: threading.Event = field(default_factory=threading.Event)


class Forecaster:
    def __init__(self) -> None:
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._questions: dict[tuple[str, Demand | None], Question] = {}
        self._under_way = 0
        self._credit, self._credited_at = float(MOST_CREDIT), time.monotonic()

    def ask(self, new: Demand | None = None) -> Answer | None:
        """For the jobs that wait, or for a new one behind them. Under load it is an earlier answer, or none yet."""
        version = rows.last_event(), *sql.counters().items()
        key, now = (current().stamp, new), time.monotonic()
        with self._lock:
            if (question := self._questions.pop(key, None)) is None:
                question = Question()
                question.idle.set()
            self._questions = dict([*self._questions.items(), (key, question)][-MOST_KEPT:])
            is_stale = question.version != version or now - question.asked_at > FRESH_SECONDS
            if is_stale and question.idle.is_set() and self._under_way < MOST_UNDER_WAY and self._earn(0) > 0:
                question.version, question.asked_at = version, now
                question.idle.clear()
                self._under_way += 1
                threading.Thread(target=self._work, args=(question, new), name="forecast", daemon=True).start()
        question.idle.wait(question.asked_at + PATIENCE - now)
        return question.answer if now - question.answered_at < OLDEST_SECONDS else None

    def _earn(self, seconds: float) -> float:
        now = time.monotonic()
        self._credit = min(self._credit + CPU_SHARE * (now - self._credited_at), MOST_CREDIT) + seconds
        self._credited_at = now
        return self._credit

    def _work(self, question: Question, new: Demand | None) -> None:
        try:
            with self._turn, closing(connection), sql.snapshot():
                question.answer, question.answered_at = _forecast(new), time.monotonic()
        finally:
            with self._lock:
                self._earn(-time.thread_time())
                self._under_way -= 1
                question.idle.set()


class Budget:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + WALL_SECONDS
        self.begin()

    def begin(self) -> None:
        self._began = time.thread_time()

    def spent(self) -> float:
        """It first lets any cycle finish, which would otherwise have to share the interpreter."""
        while (in_time := time.monotonic() < self._deadline) and mirror.is_in_use():
            time.sleep(PAUSE)
        return (time.thread_time() - self._began) / CPU_SECONDS if in_time else 1


def _forecast(new: Demand | None) -> Answer:
    now, budget = time.time(), Budget()
    ((last_job,),) = sql.select("SELECT coalesce(max(id), 0) FROM jobs_job")
    if len(categories := lines.categories(MOST_CATEGORIES + 1)) > MOST_CATEGORIES:
        return Answer(None, last_job, [])
    if not (backlogs := _backlogs(categories)) and new is None:
        return Answer(Prospects(now, {}, True, {}, [], {}, math.inf, None), last_job, [])
    jobs: list[int] = []

    def live_runs() -> Iterator[RunRow]:
        for run in rows.runs_where(rows.LIVE):
            if not len(jobs) % STRIDE:
                budget.spent()
            jobs.append(run.job_id)
            yield run

    counters = sql.counters()
    own = mirror.Mirror(current(), counters.get(rows.RUN_IDS, 0), live_runs())
    own.catch_up(counters)
    forecast = own.scheduler.forecast(zip(jobs, own.live.values(), strict=True), backlogs, now, budget.spent)
    budget.begin()
    if new is None:
        return Answer(forecast.play(), last_job, [])

    def with_job(demand: Demand) -> dict[int, Backlog]:
        ahead = backlogs.get(category := category_of(demand), ())
        return backlogs | {category: Backlog(demand, chain(ahead, [Waiter(NEW_JOB, now, 1)]))}

    def trial(demand: Demand) -> Grant | None:
        forecast.backlogs = with_job(demand)
        return forecast.trial(NEW_JOB) if budget.spent() < 1 / 2 else None

    sooner = [] if trial(new) else list(lesser_requests(new, own.scheduler.cluster.complexes, trial))
    forecast.backlogs = with_job(new)
    return Answer(forecast.play(only=NEW_JOB), last_job, sooner)


def _backlogs(categories: list[int]) -> dict[int, Backlog]:
    """With the arrays that are in no line only because so many of their tasks run. Immediate jobs never wait."""
    returning: defaultdict[int, list[JobRow]] = defaultdict(list)
    for job in rows.jobs_where(f"{AT_THEIR_LIMIT} ORDER BY id"):
        if job.progress.eligible:
            returning[job.category_id].append(job)
    most = current().settings.max_aj_instances
    return {
        category: Backlog(demand, (_waiter(job, most) for job in _in_line(category, returning[category])))
        for category, demand in demands_of({*categories, *returning}).items()
        if not demand.immediate
    }


def _in_line(category: int, returning: list[JobRow]) -> Iterator[JobRow]:
    def ready() -> Iterator[JobRow]:
        last = 0
        while page := rows.jobs_where(
            f"ready AND category_id = %s AND id > %s ORDER BY id LIMIT {STRIDE}", category, last
        ):
            yield from page
            last = page[-1].id

    return heapq.merge(ready(), returning, key=attrgetter("id"))


def _waiter(job: JobRow, max_aj_instances: int) -> Waiter:
    most_live = min(filter(None, (job.progress.max_running, max_aj_instances)), default=0)
    return Waiter(job.id, job.submitted_at, len(job.progress.eligible), most_live)


forecaster = Forecaster()

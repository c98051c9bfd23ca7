"""Forecasts, held against a cluster that is stepped through time with no knowledge of them."""

import random
from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from gridweb.scheduler import forecast
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.forecast import Backlog
from gridweb.scheduler.model import Policy
from gridweb.scheduler.sooner import lesser_requests
from gridweb.scheduler.types import HostStatus, Line, Waiter, WaitingJob, Window
from support.random_clusters import random_cluster, random_demand, with_policies
from support.scheduling import COMPLEXES, LOAD, NOW, G, demand, grants, queue, report, reserving, scheduler_of

TICK = 100
IDLE = HostStatus(LOAD | {"mem_free": LOAD["mem_total"]})


def backlogs(*jobs):
    """Jobs 1, 2, 3... Each is a demand, or one with its tasks and the most that may be live."""
    waiters = {}
    for id, job in enumerate(jobs, 1):
        wanted, *tasks = job if isinstance(job, tuple) else (job, 1)
        waiters.setdefault(wanted, []).append(Waiter(id, NOW, *tasks))
    return {category: Backlog(*each) for category, each in enumerate(waiters.items())}


def forecast_of(scheduler, running, *jobs, spent=lambda: 0, now=NOW):
    runs = [(100 + number, (each, grants(scheduler, each)[0], NOW)) for number, each in enumerate(running)]
    return scheduler.forecast(runs, backlogs(*jobs), now, spent)


def waits(prospects):
    return {job: start - NOW for job, start in prospects.starts.items()}


def one_host(**settings):
    return scheduler_of(queue(hosts=["node1"], **settings), policy=Policy(max_reservation=8, weight_urgency=0))


class Timed:
    """A generated cluster that holds a cycle at every tick, and ends each run exactly at its h_rt."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        cluster = with_policies(rng, random_cluster(rng)) if seed % 2 else random_cluster(rng)
        policy = replace(cluster.policy, max_reservation=rng.choice([0, 3]), reserve_after=300, load_adjustments={})
        self.cluster, self.windows, self.runs, self.now = replace(cluster, policy=policy), [], [], NOW
        self.scheduler = self.copy()
        self.demands = list(dict.fromkeys(self.some_job() for _ in range(8)))
        self.jobs = {id: [rng.choice(self.demands), rng.choice([1, 1, 4]), rng.choice([0, 2])] for id in range(1, 25)}
        if grant := self.scheduler.find_room(self.some_job(), NOW + 400, NOW + 900, NOW):
            self.windows = [Window(1, grant, NOW + 400, NOW + 900)]
            self.scheduler.set_windows(self.windows)

    def some_job(self):
        made = random_demand(self.rng)
        hard = dict(made.hard) | {"h_rt": self.rng.choice([100, 200, 500])}
        return msgspec.structs.replace(made, hard=tuple(sorted(hard.items())), reserve=self.rng.random() < 0.3)

    def copy(self):
        scheduler = Scheduler(self.cluster)
        scheduler.set_hosts(dict.fromkeys(self.cluster.hosts, IDLE), {})
        scheduler.set_windows(self.windows)
        for _, run in self.runs:
            scheduler.book(*run)
        return scheduler

    def waiters(self, wanted):
        own = ((id, *job[1:]) for id, job in self.jobs.items() if job[0] is wanted and job[1])
        return [Waiter(id, NOW - TICK * (id < 12), tasks, most) for id, tasks, most in own]

    def cycle(self):
        live, lines = Counter(job for job, _ in self.runs), []
        for category, wanted in enumerate(self.demands):
            free = ((job, min(job.tasks, (job.most_live or 99) - live[job.id])) for job in self.waiters(wanted))
            if jobs := [WaitingJob(job.id, job.submitted, tasks) for job, tasks in free if tasks]:
                lines.append(Line(category, wanted, jobs))
        placements = self.scheduler.plan(self.scheduler.lines(lines), self.now, 1000).placements
        for each in placements:
            self.jobs[each.job][1] -= 1
            self.runs.append((each.job, (self.demands[each.category], each.grant, self.now)))
        return [each.job for each in placements]

    def tick(self):
        self.now += TICK
        for job, run in list(self.runs):
            if run[2] + dict(run[0].hard)["h_rt"] == self.now:
                self.runs.remove((job, run))
                self.scheduler.release(*run)


@pytest.mark.parametrize("seed", [*range(60), 328])
def test_an_estimate_comes_true_if_jobs_run_their_h_rt_and_none_arrives(seed):
    cluster = Timed(seed)
    for _ in range(seed % 3):
        cluster.cycle()
        cluster.tick()
    waiting = {category: Backlog(each, cluster.waiters(each)) for category, each in enumerate(cluster.demands)}
    prospects = cluster.copy().forecast(cluster.runs, waiting, cluster.now, lambda: 0).play()
    started = {}
    while True:
        for job in cluster.cycle():
            started.setdefault(job, cluster.now)
        if not cluster.runs and cluster.now > NOW + 900:
            break
        cluster.tick()
    assert (prospects.starts, prospects.horizon, prospects.endless) == (started, None, {})


def test_places_go_by_priority_and_starts_by_backfill():
    wide, long, short = reserving(demand(slots=4, h_rt=600, priority=5)), demand(h_rt=7200), demand(h_rt=300)
    prospects = forecast_of(one_host(), [demand(h_rt=1800)], long, wide, short).play()
    assert prospects.places == {2: 1, 1: 2, 3: 3}
    assert waits(prospects) == {3: 0, 2: 1800, 1: 2400}


def test_a_full_cluster_shows_its_reservations():
    prospects = forecast_of(one_host(), [demand(slots=4, h_rt=1800)], reserving(demand(slots=2))).play()
    assert [(each.job, each.start - NOW) for each in prospects.reservations] == [(1, 1860)]


@pytest.mark.parametrize(("running", "now"), [(demand(slots=4), NOW), (demand(slots=4, h_rt=10), NOW + 100)])
def test_nothing_is_promised_behind_a_run_with_no_known_end(running, now):
    prospects = forecast_of(one_host(), [running], demand(), now=now).play()
    assert (prospects.starts, prospects.endless, prospects.horizon) == ({}, {"all.q@node1": 100}, None)


def test_load_falls_as_runs_end():
    scheduler = one_host(load_thresholds={"np_load_avg": 1.75})
    runs = [
        (job, (each, grants(scheduler, each)[0], NOW)) for job, each in enumerate([demand(h_rt=60), demand(h_rt=90)])
    ]
    report(scheduler, "node1", mem_free=2 * G, np_load_avg=2.0)
    prospects = scheduler.forecast(runs, backlogs(demand(), demand(mem_free=12 * G)), NOW, lambda: 0).play()
    assert waits(prospects) == {1: 60, 2: 90}


def test_an_alarm_from_load_adjustments_fades():
    policy = Policy(load_adjustments={"np_load_avg": 4}, load_adjustment_decay_time=300)
    scheduler = scheduler_of(queue(hosts=["node1"], load_thresholds={"np_load_avg": 0.5}), policy=policy)
    assert waits(forecast_of(scheduler, [demand()], demand()).play()) == {1: 160}


def test_an_endless_backlog_is_read_only_as_far_as_the_budget_goes(monkeypatch):
    monkeypatch.setattr(forecast, "MOST_PLACES", 50)
    endless = Backlog(demand(h_rt=60), (Waiter(id, NOW, 1) for id in range(1, 10**9)))
    budget = (step / 20 for step in range(10**9))
    prospects = one_host().forecast([], {1: endless}, NOW, budget.__next__).play()
    assert (len(prospects.places), prospects.all_placed, prospects.horizon) == (50, False, NOW + 20 * 60)
    assert len(endless.read) < 100


def test_once_time_is_short_nearby_ends_are_taken_together():
    running = [demand(h_rt=1000 + each) for each in range(4)]
    prospects = forecast_of(one_host(), running, *[demand(h_rt=500)] * 4, spent=lambda: 0.5).play()
    assert (waits(prospects), prospects.exact_until) == ({1: 1000, 2: 1050, 3: 1050, 4: 1050}, NOW + 1001)


@pytest.mark.parametrize(
    ("wanted", "options"),
    [
        (demand(), ["-l h_rt=2:00:00"]),
        (demand(h_rt=86400), ["-l h_rt=2:00:00"]),
        (demand(h_rt=60, parallel=("smp", 4)), ["-pe smp 3"]),
        (demand(h_rt=60, mem_free=14 * G), ["-l mem_free=8G"]),
        (demand(parallel=("smp", 4)), []),
    ],
)
def test_what_would_start_now(wanted, options):
    made = forecast_of(one_host(), [demand(h_rt=9000, mem_free=6 * G)])

    def trial(new):
        made.backlogs = backlogs(reserving(demand(slots=4, priority=1)), new)
        return made.trial(2)

    assert not trial(wanted)
    assert [each.option for each in lesser_requests(wanted, COMPLEXES, trial)] == options

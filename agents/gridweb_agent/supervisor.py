"""Carries out what the roster decides, in the order that makes a run start at most once and keeps its result."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from gridweb_agent.background import in_background
from gridweb_agent.contact import Contact
from gridweb_agent.cores import Core, pin
from gridweb_agent.journal import Journal, read_records
from gridweb_agent.pool import Pool, Shepherd
from gridweb_agent.roster import Roster, Run, Work
from gridweb_agent.shepherd import tokens
from gridweb_agent.shepherd.control import CUT_OFF, DELETED, Verdict
from gridweb_agent.shepherd.failure import cause
from gridweb_agent.shepherd.lease import boot_clock
from gridweb_agent.shepherd.messages import Assign, Errand, Pinning, Renew, Site, Status, Sweep, Want
from gridweb_agent.waves import Waves
from gridweb_agent.wire import End, Launch, Orders

log = logging.getLogger(__name__)

LOST = Verdict("lost", "lost: its shepherd or its host died")
TEND_SECONDS = 1
SWEEP_SECONDS = 10
DEAF_SECONDS = 10  # a shepherd that has not heard a kill by then is stuck on a file system


def _is_killing(shepherd: Shepherd, run: Run) -> bool:
    status = shepherd.status
    return bool(status and status.run == run.record.run and status.wanted == "kill")


class Supervisor:
    def __init__(
        self, site: Site, journal_path: str, instance: str, cores: Sequence[Core], on_news: Callable[[], None]
    ) -> None:
        self._site, self._cores = site, cores
        self._journal = Journal(journal_path, lambda: self.roster.records())
        self.roster = Roster(read_records(journal_path), self._journal.note)
        self._journal_works = True
        self.pool = Pool(site, instance, self._hear)
        self.contact = Contact()
        self.admitted = asyncio.Event()  # by the server, as the one agent of this name
        self._on_news, self._heard = on_news, asyncio.Event()
        self._adopt()

    async def obey(self, orders: Orders) -> None:
        """In waves, unless an order has a lease: that must not grow old."""
        launches = orders.launches
        pairs = [(order, None if order.launch is None else launches[order.launch]) for order in orders.orders]
        waves = Waves(self._heard, self._journal.is_slow)
        if any(launch.lease for launch in launches):
            waves.size = len(pairs)
        while pairs:
            work = self.roster.take(pairs[: waves.size], time.time())
            self._do(work)
            if pairs := pairs[waves.size :]:
                await waves.follow([run for run, _ in work.begin])
        for feed in orders.feeds:
            run = self.roster.runs.get(feed.run)
            if run and not run.record.end and (shepherd := self.pool.shepherds.get(run.record.shepherd)):
                shepherd.send(feed)

    def renew_leases(self, heard_at: float) -> None:
        self.contact.heard(heard_at)
        now = boot_clock()
        for run in self.roster.leased():
            if now < run.lease_ends:
                run.lease_ends = heard_at + (run.record.lease or 0)
                self._tell(run, Renew(now, run.lease_ends))

    def withdraw_leases(self, runs: list[Run]) -> None:
        for run in runs:
            if not run.record.end:
                run.record.lease, run.lease_ends = None, math.inf
                self._journal.note(run.record)
                self._tell(run, Renew(boot_clock(), None))

    def _tell(self, run: Run, renewal: Renew) -> None:
        if shepherd := self.pool.shepherds.get(run.record.shepherd):
            shepherd.send(renewal)

    def save(self, sync: bool = True) -> bool:
        try:
            self._journal.save(sync)
        except OSError as error:
            if self._journal_works:
                log.error("cannot write the journal: %s", cause(error))
            self._journal_works = False
        else:
            self._journal_works = True
        return self._journal_works

    async def tend(self) -> None:
        while True:
            try:
                self.pool.warm()
            except OSError as error:
                log.warning("cannot make a shepherd: %s", error)
            self._retire(self.pool.surplus())
            self._end_overstays()
            await asyncio.sleep(TEND_SECONDS)

    def _end_overstays(self) -> None:
        """A shepherd ends its run when the lease does, unless it is stopped or stuck."""
        for run in self.roster.leased():
            shepherd = self.pool.shepherds.get(run.record.shepherd)
            if shepherd and boot_clock() > run.lease_ends + TEND_SECONDS and not _is_killing(shepherd, run):
                run.overstayed = True
                shepherd.kill()

    def stop(self) -> None:
        self.save()
        self._retire(self.pool.idle())

    def _adopt(self) -> None:
        live = [run for run in self.roster.runs.values() if not run.record.end]
        self.pool.remove_files_except({run.record.shepherd for run in live})
        for run in live:
            if shepherd := self.pool.adopt(run.record.shepherd):
                shepherd.run = run.record.run
            else:
                self._bury(run)
        self.save()

    def _do(self, work: Work) -> None:
        if work.begin:
            self._begin(work.begin)
        for run in work.steer:
            shepherd = self.pool.shepherds.get(run.record.shepherd)
            if shepherd and not run.record.end:
                shepherd.send(Want(run.wanted, run.nice, run.runs_again))
                if run.wanted == "kill":
                    asyncio.get_running_loop().call_later(DEAF_SECONDS, self._kill_if_deaf, run, shepherd)
        self._on_news()

    def _begin(self, runs: list[tuple[Run, Launch]]) -> None:
        taken: list[Shepherd] = []
        pinnings = [self._provide(run, launch) for run, launch in runs]
        try:
            for run, _ in runs:
                taken.append(self.pool.take())
                run.record.shepherd = taken[-1].name
                self._journal.note(run.record)
            self._journal.save(sync=True)
        except OSError as error:
            log.error("cannot start %d runs: %s", len(runs), cause(error))
            for shepherd in taken:
                self.pool.give_back(shepherd)
            for run, _ in runs:
                self.roster.end(run, End(time.time(), failure="host", reason=f"can't spool the job: {cause(error)}"))
            return
        for shepherd, (run, launch), pinning in zip(taken, runs, pinnings, strict=True):
            log.debug("%s goes to shepherd %s", run.record.run, shepherd.name)
            home = self.roster.home_of(run.record.run)
            assignment = Assign(run.record.run, run.wanted, launch, pinning, home.tmpdir if home else None)
            if launch.lease:
                assignment.lease_ends = run.lease_ends = self.contact.heard_at + launch.lease
            shepherd.assign(assignment)

    def _provide(self, run: Run, launch: Launch) -> Pinning | None:
        """Put into the run's record what the next agent must know of it."""
        if launch.clear_token:
            run.record.clear_token = tokens.command(self._site, launch, run.record.run, launch.clear_token)
        if not (launch.binding or launch.processors):
            return None
        if run.record.run.member > 0:
            return self._pin_task(run, launch)
        pinning = pin(self._cores, self.roster.bound_processors(), launch)
        run.record.bound = pinning.bound
        return pinning

    def _pin_task(self, run: Run, launch: Launch) -> Pinning:
        """A parallel job's tasks share the cores that it is bound to on this host."""
        home, anywhere = self.roster.home_of(run.record.run), pin(self._cores, (), replace(launch, binding=None))
        if not (home and home.bound and launch.binding):
            return anywhere
        return Pinning(home.bound if launch.binding.instance == "set" else anywhere.processors, home.bound)

    def _kill_if_deaf(self, run: Run, shepherd: Shepherd) -> None:
        heard = _is_killing(shepherd, run)
        if shepherd.name in self.pool.shepherds and not (heard or run.record.start or run.record.end):
            log.warning("killing the shepherd of %s, which does not answer", run.record.run)
            shepherd.kill()

    def _hear(self, shepherd: Shepherd, status: Status | None) -> None:
        run = self.roster.runs[shepherd.run] if shepherd.run else None
        if status is None:
            self._part_with(shepherd, run)
        elif run:
            self._learn(run, status)
            if not shepherd.adopted:
                if run.record.end:
                    self.pool.give_back(shepherd)
            elif run.record.end or status.run != shepherd.run:  # it may run older code, so gets no other job
                shepherd.run = None
                self._retire([shepherd])
        self._heard.set()
        self._on_news()

    def _learn(self, run: Run, status: Status) -> None:
        arrived = status.run == run.record.run
        if arrived:
            if status.crash:
                log.error("the shepherd of %s failed\n%s", status.run, status.crash)
            self.roster.hear(run, status)
        if run.in_doubt:
            self._do(self.roster.settle(run, arrived, time.time()))

    def _retire(self, shepherds: list[Shepherd]) -> None:
        if shepherds and self.save():
            for shepherd in shepherds:
                self.pool.retire(shepherd)

    def _part_with(self, shepherd: Shepherd, run: Run | None) -> None:
        self.pool.drop(shepherd)
        if run and (shepherd.adopted or shepherd.status):
            self._bury(run)
            return
        if run:  # a shepherd greets before it reads its job
            self.roster.end(run, End(time.time(), failure="host", reason="can't start a shepherd process"))
        log.warning("shepherd %s has died without a job", shepherd.name)
        self.pool.remove_files(shepherd.name)

    def _bury(self, run: Run) -> None:
        """The run's shepherd has gone, with or without a farewell."""
        if farewell := self.pool.farewell(run.record.shepherd):
            self._learn(run, farewell)
            if self.save():
                self.pool.remove_files(run.record.shepherd)
        else:
            in_background(self._give_up(run))

    async def _give_up(self, run: Run) -> None:
        record = run.record
        if not self.pool.is_own(record.shepherd):  # the job may be alive and well, and another agent's
            await self.admitted.wait()
        log.warning("the shepherd of %s has died; killing what is left of the job", record.run)
        with suppress(OSError):  # a timeout too
            async with asyncio.timeout(SWEEP_SECONDS):
                sweep = Sweep(record.shepherd, record.owner, record.tmpdir, record.clear_token)
                await self.pool.zygote.run(Errand(sweep=sweep))
        failure, reason = DELETED if run.wanted == "kill" else CUT_OFF if run.overstayed else LOST
        self.roster.end(run, End(time.time(), failure=failure, reason=reason))
        self.pool.remove_files(record.shepherd)
        self._do(self.roster.settle(run, True, time.time()))

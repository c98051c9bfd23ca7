"""What the agent knows of its runs, and what each order and piece of news means for them. No I/O and no clock."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from gridweb_agent.journal import Record
from gridweb_agent.shepherd.control import DELETED
from gridweb_agent.shepherd.messages import Status
from gridweb_agent.wire import SEAT, End, Launch, Order, Output, RunKey, RunReport, Wanted

MOST_RUNS_IN_A_REPORT = 1000
MOST_OUTPUT_IN_A_REPORT = 2**22  # bytes


@dataclass(slots=True)
class Run:
    record: Record
    serial: int = 0
    wanted: Wanted = "run"
    nice: int | None = None
    runs_again: bool = False
    usage: dict[str, float] = field(default_factory=dict)
    output: Output | None = None
    lease_ends: float = math.inf  # on the boot clock, as far as this agent process knows
    overstayed: bool = False  # its shepherd was killed for letting it outlast its lease
    # An earlier agent recorded it, and may have died before it told the shepherd. Orders wait until that is known.
    in_doubt: bool = False
    deferred: list[tuple[Order, Launch | None]] = field(default_factory=list)


@dataclass(slots=True)
class Work:
    """What a batch of orders asks of the shepherds."""

    begin: list[tuple[Run, Launch]] = field(default_factory=list)
    steer: list[Run] = field(default_factory=list)


class Roster:
    def __init__(self, records: Iterable[Record], note: Callable[[Record], None]) -> None:
        self.runs = {record.run: Run(record, in_doubt=not (record.start or record.end)) for record in records}
        self._note = note
        self._unreported = {key: None for key, run in self.runs.items() if not run.in_doubt}
        self._acknowledged: set[RunKey] = set()

    def records(self) -> Iterable[Record]:
        return (run.record for run in self.runs.values())

    def bound_processors(self) -> set[int]:
        return {number for record in self.records() if not record.end for number in record.bound}

    def leased(self) -> list[Run]:
        return [run for run in self.runs.values() if run.record.lease and not run.record.end]

    def home_of(self, key: RunKey) -> Record | None:
        """For a parallel task: what holds its job's TMPDIR and cores on this host."""
        if key.member <= 0:
            return None
        run = self.runs.get(key.with_member(SEAT)) or self.runs.get(key.with_member(0))
        return run.record if run and not run.record.end else None

    def poll_begins(self) -> None:
        """Only the answer to a poll begun before an acknowledgement can still offer that run."""
        self._acknowledged.clear()

    def take(self, orders: Iterable[tuple[Order, Launch | None]], now: float) -> Work:
        work = Work()
        for order, launch in orders:
            if run := self.runs.get(order.run):
                self._repeat(run, order, launch, work)
            elif order.run not in self._acknowledged:
                self._admit(order, launch, now, work)
        return work

    def _admit(self, order: Order, launch: Launch | None, now: float, work: Work) -> None:
        run = self.runs[order.run] = Run(Record(order.run), order.serial, order.wanted)
        if order.wanted == "kill":
            self.end(run, End(now, failure=DELETED.failure, reason=DELETED.reason))
        elif launch is None:
            self.end(run, End(now, failure="lost", reason="lost: its host has no record of it"))
        else:
            run.record.owner, run.record.lease = launch.owner, launch.lease
            run.record.memo = launch.memo
            work.begin.append((run, launch))

    def _repeat(self, run: Run, order: Order, launch: Launch | None, work: Work) -> None:
        if run.in_doubt:
            run.deferred.append((order, launch))
            return
        if order.serial >= run.serial:
            run.serial, run.nice, run.runs_again = order.serial, order.nice, order.runs_again
            if run.wanted != "kill":
                run.wanted = order.wanted
            work.steer.append(run)
        self._unreported[order.run] = None

    def settle(self, run: Run, arrived: bool, now: float) -> Work:
        """End the doubt about a run. One that never reached its shepherd may be ordered anew."""
        run.in_doubt = False
        if not arrived:
            self._forget(run.record.run)
        deferred, run.deferred = run.deferred, []
        return self.take(deferred, now)

    def hear(self, run: Run, status: Status) -> None:
        record = run.record
        run.usage = status.usage
        if status.output != run.output:
            run.output = status.output
            self._unreported[record.run] = None
        if (status.tmpdir, status.start, status.end) != (record.tmpdir, record.start, record.end):
            record.tmpdir, record.start, record.end = status.tmpdir, status.start, status.end
            self._note(record)
            if record.start or record.end:
                self._unreported[record.run] = None

    def end(self, run: Run, end: End) -> None:
        run.record.end, run.usage = end, {}
        self._note(run.record)
        self._unreported[run.record.run] = None

    def has_news(self) -> bool:
        return bool(self._unreported)

    def has_urgent_news(self) -> bool:
        """An end, or what a master host or a qrsh is waiting for."""
        for key in self._unreported:
            run = self.runs[key]
            if run.record.end or key.member == SEAT:
                return True
            if (output := run.output) and (output.pending or output.taken or not output.turn):
                return True
        return False

    def reports(self, with_usage: bool) -> list[RunReport]:
        """Hand each of these back to `acknowledged` or to `undelivered`."""
        keys = dict.fromkeys(islice(self._unreported, MOST_RUNS_IN_A_REPORT))
        for key in keys:
            del self._unreported[key]
        if with_usage:
            keys |= {key: None for key, run in self.runs.items() if run.usage or run.output}
        reports, room = [], MOST_OUTPUT_IN_A_REPORT
        for key in keys:
            run = self.runs[key]
            if run.output and (room := room - run.output.pending) < 0:
                self._unreported[key] = None
                continue
            usage = run.usage if with_usage else {}
            reports.append(RunReport(key, run.serial, run.record.start, run.record.end, usage, run.output))
        return reports

    def acknowledged(self, reports: Iterable[RunReport]) -> None:
        for report in reports:
            if report.end:
                self._forget(report.run)
                self._acknowledged.add(report.run)

    def undelivered(self, reports: Iterable[RunReport]) -> None:
        self._unreported = {report.run: None for report in reports} | self._unreported

    def _forget(self, key: RunKey) -> None:
        del self.runs[key]
        self._unreported.pop(key, None)
        self._note(Record(key, forgotten=True))

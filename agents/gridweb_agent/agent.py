"""An execution host's conversation with the server: orders come in, reports go out."""

import asyncio
import logging
import os
import socket
from contextlib import suppress

import msgspec

from gridweb_agent.background import in_background
from gridweb_agent.contact import sender
from gridweb_agent.errors import Unreachable, WrongProtocol
from gridweb_agent.inspection import sample
from gridweb_agent.inspection.desk import Desk
from gridweb_agent.load import Gauge
from gridweb_agent.probes import Health, find_gpus
from gridweb_agent.results import Results
from gridweb_agent.sensors import Sensors
from gridweb_agent.server import Server, persistently
from gridweb_agent.shepherd import environment
from gridweb_agent.shepherd.errands import READ_SECONDS
from gridweb_agent.shepherd.messages import Errand, Site
from gridweb_agent.supervisor import Supervisor
from gridweb_agent.wire import (
    FILES_PATH,
    ORDERS_PATH,
    REPORTS_PATH,
    FileReply,
    FileRequest,
    HostSettings,
    Message,
    Orders,
    Poll,
    Receipt,
    Reports,
    decode,
)

log = logging.getLogger(__name__)

SHORTEST_LOAD_REPORT_TIME = 0.1
LINGER_SECONDS, LINGER_WHILE_STARTING = 0.02, 0.08
GATHER_SECONDS = 0.005  # after starting jobs: they get the processor first, and a stream of orders comes in batches


async def keep_name(server: Server) -> None:
    """All that a host without jobs has to say."""

    async def greet() -> Receipt:
        return await _hand_in(server, Reports(sender=sender(server.instance)))

    while True:
        await asyncio.sleep(max((await persistently(greet)).load_report_time, SHORTEST_LOAD_REPORT_TIME))


async def _hand_in(server: Server, reports: Reports) -> Receipt:
    receipt = _understood(await server.post(REPORTS_PATH, reports), Receipt)
    server.learn(receipt.servers)
    return receipt


def _understood(answer: bytes, kind: type[Message]) -> Message:
    try:
        return decode(answer, kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise Unreachable(f"cannot understand the server's answer: {error}") from None


class Agent:
    def __init__(self, server: Server, site: Site, journal_path: str) -> None:
        self._server = server
        self._something_to_report = asyncio.Event()
        self._settings_changed = asyncio.Event()
        self._settings = HostSettings(stamp="", load_report_time=40)
        self._newest_serial = 0
        self._all_started = asyncio.Event()
        self._all_started.set()
        self._load_due = self._holding_due = True
        self._gauge = Gauge()
        self._unreported_gpus: list[str] | None = None
        env = {**os.environ, **environment.of_site(site)}
        self._sensors = Sensors([site.host, socket.gethostname()], env)
        self._health = Health(env, self._report_load)
        self._supervisor = Supervisor(
            site, journal_path, server.instance, self._gauge.cores, self._something_to_report.set
        )
        self._results = Results(os.path.dirname(journal_path))
        self._roster = self._supervisor.roster
        self._desk = Desk(site.host, self._supervisor)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for work in self._take_orders(), self._send_reports(), self._measure_load(), self._supervisor.tend():
                    tasks.create_task(work)
                tasks.create_task(self._find_gpus())
        finally:
            self._supervisor.stop()
            await self._sensors.use([])

    async def _take_orders(self) -> None:
        await self._supervisor.admitted.wait()
        while True:
            orders = await persistently(self._poll)
            self._all_started.clear()
            await self._supervisor.obey(orders)
            self._all_started.set()
            self._something_to_report.set()
            self._newest_serial = max([self._newest_serial, *(order.serial for order in orders.orders)])
            if orders.settings:
                self._settings = orders.settings
                logging.getLogger().setLevel(orders.settings.log_level)
                self._health.use(orders.settings.health_check)
                self._settings_changed.set()
            for request in orders.files:
                in_background(self._send_file(request))
            if orders.launches and not any(launch.attachment for launch in orders.launches):
                await asyncio.sleep(GATHER_SECONDS)

    async def _poll(self) -> Orders:
        contact, poll = self._supervisor.contact, Poll(self._newest_serial, self._settings.stamp, self._server.instance)
        self._roster.poll_begins()
        contact.poll_begins()
        try:
            orders = _understood(await self._server.post(ORDERS_PATH, poll), Orders)
            if any(launch.lease and launch.lease <= contact.longest_gap() for launch in orders.launches):
                raise Unreachable("the server's orders took too long to arrive")
        except Unreachable:
            self._report_load()  # a server that comes back knows no load
            raise
        return orders

    async def _send_reports(self) -> None:
        # One report is in flight at a time, so what happens meanwhile makes the next batch.
        while True:
            while self._load_due or self._roster.has_news():
                if not self._load_due:
                    await self._linger()
                await persistently(self._report)
            self._something_to_report.clear()
            await self._something_to_report.wait()

    async def _linger(self) -> None:
        """News of a start frees nothing, so it waits a moment: a short job then needs one report, not two.

        So does all news while there are more jobs to start.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS if self._all_started.is_set() else LINGER_WHILE_STARTING):
                await self._all_started.wait()
                while not (self._load_due or self._roster.has_urgent_news()):
                    self._something_to_report.clear()
                    await self._something_to_report.wait()

    async def _report(self) -> None:
        signature = sender(self._server.instance)
        reports = Reports(self._roster.reports(with_usage=self._load_due), sender=signature)
        leased = self._roster.leased() if self._load_due else []
        if self._load_due:
            self._load_due, reports.leased = False, bool(leased)
            reports.load = {**self._gauge.values(self._roster.bound_processors()), **self._sensors.host_values()}
            reports.global_load = self._sensors.global_values()
            reports.health, reports.gpus = self._health.complaint, self._unreported_gpus
        if self._holding_due:
            reports.holding = list(self._roster.runs)
        self._supervisor.save(sync=False)
        try:
            receipt = await _hand_in(self._server, reports)
        except Unreachable as error:
            if isinstance(error, WrongProtocol):
                self._supervisor.withdraw_leases(leased)
            self._roster.undelivered(reports.runs)
            self._load_due = True
            self._supervisor.save()
            raise
        if receipt.leases_withdrawn:
            self._supervisor.withdraw_leases(leased)
        if reports.load is not None:
            self._supervisor.renew_leases(signature.clock)
        self._supervisor.admitted.set()
        self._holding_due = False
        if reports.gpus is not None:
            self._unreported_gpus = None
        self._results.keep(self._roster.runs[report.run] for report in reports.runs if report.end)
        self._roster.acknowledged(reports.runs)
        if receipt.recall_since is not None:
            self._load_due = True
            await self._results.recall(self._server, receipt.recall_since, self._roster)

    def _report_load(self) -> None:
        self._load_due = True
        self._something_to_report.set()

    async def _find_gpus(self) -> None:
        self._unreported_gpus = await find_gpus()
        self._report_load()

    async def _measure_load(self) -> None:
        while True:
            leases = ((run.record.lease or 0) / 2 for run in self._roster.leased())
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    max(min([self._settings.load_report_time, *leases]), SHORTEST_LOAD_REPORT_TIME)
                ):
                    await self._settings_changed.wait()
            self._settings_changed.clear()
            await self._sensors.use(self._settings.load_sensors)
            await self._sensors.measure()
            self._report_load()

    async def _send_file(self, request: FileRequest) -> None:
        reply = FileReply(request.id, error=f'can\'t read "{request.path}": no answer in {READ_SECONDS} s')
        with suppress(OSError):  # a timeout too
            async with asyncio.timeout(READ_SECONDS):
                if request.path.startswith(sample.PREFIX) and not request.listing:
                    reply = await self._desk.read(request)
                elif answer := await self._supervisor.pool.zygote.run(Errand(read=request)):
                    reply = decode(answer, FileReply)
        try:
            await self._server.post(FILES_PATH, reply)
        except Unreachable as error:
            log.info("a piece of a file was not delivered: %s", error)

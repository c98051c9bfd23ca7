"""The members of a tightly integrated run: a seat on each slave host, and the tasks of `qrsh -inherit`.

A shell that the owner opens in a running job is a task too, and makes any run one with members.

They are written at once, within the transaction of the ledger that holds their run.
"""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec.structs import astuple

from gridweb import wake
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.jobs.ledger import RESEND_SECONDS, Ledger
from gridweb.jobs.results import FAILURES, Result, judge
from gridweb.jobs.rows import LIVE, RunRow
from gridweb_agent.wire import SEAT, End, RunKey, Wanted

PEAKS = "ru_maxrss", "maxvmem", "maxrss"


class Member(msgspec.Struct, gc=False):
    id: int
    run_id: int
    job_id: int
    task: int
    attempt: int
    number: int
    queue: str
    host: str
    takes_slot: bool = False
    receipt: str | None = None
    request: str = ""
    wanted: Wanted = "run"
    order_serial: int | None = None
    due_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    measured: str = ""
    result: str = ""

    @property
    def key(self) -> RunKey:
        return RunKey(self.job_id, self.task, self.attempt, self.number)

    @property
    def is_seat(self) -> bool:
        return self.number == SEAT

    @property
    def was_cut_off(self) -> bool:
        return bool(self.outcome and self.outcome.failed == FAILURES["cut_off"][0])

    @property
    def name(self) -> str:
        """A task's, in accounting."""
        return f"{self.number}.{self.host}"

    @property
    def usage(self) -> dict[str, float]:
        return msgspec.json.decode(self.measured or "{}", type=dict[str, float])

    @property
    def outcome(self) -> Result | None:
        return msgspec.json.decode(self.result, type=Result) if self.result else None


COLUMNS = Member.__struct_fields__
FIRST_CHANGE = COLUMNS.index("request")
SELECT = f"SELECT {sql.quoted(COLUMNS)} FROM jobs_member"
OF_RUN = "job_id = %s AND task = %s AND attempt = %s"


def where(condition: str, *parameters: object) -> list[Member]:
    return [Member(*row) for row in sql.select(f"{SELECT} WHERE {condition}", parameters)]


def find(key: RunKey, host: str | None = None) -> Member | None:
    """A seat is known only together with its host."""
    found = where(f"{OF_RUN} AND number = %s AND host = coalesce(%s, host)", *astuple(key), host)
    return found[0] if found else None


def live(run: RunRow, condition: str = "TRUE", *parameters: object) -> list[Member]:
    return where(f"run_id = %s AND {LIVE} AND {condition}", run.id, *parameters)


def tasks_of(run: RunRow) -> list[Member]:
    return where(f"{OF_RUN} AND number > 0 ORDER BY number", run.job_id, run.task, run.attempt)


def take_seats(ledger: Ledger, run: RunRow) -> None:
    """If the run's PE controls its slaves, its master host must wait for them."""
    configuration = current()
    if not configuration.pe_settings[run.grant.pe or ""].control_slaves:
        return
    slaves = {part.host: part.queue for part in reversed(run.grant.parts) if part.host != run.host}
    if configuration.settings.simulate_hosts or not slaves:
        run.phase = "open"
        return
    run.phase = "gathering"
    ids = sql.advance("member", len(slaves))
    seats = zip(ids, slaves.items(), strict=True)
    _add(ledger, [Member(new, run.id, run.job_id, run.task, run.attempt, SEAT, q, host) for new, (host, q) in seats])


def add_task(ledger: Ledger, run: RunRow, host: str, takes_slot: bool, receipt: str | None, request: str) -> Member:
    place = run.job_id, run.task, run.attempt
    ((last,),) = sql.select(f"SELECT max(number) FROM jobs_member WHERE {OF_RUN}", place)
    queue = next(part.queue for part in run.grant.parts if part.host == host)
    number, (new,) = max(last or 0, 0) + 1, sql.advance("member")
    task = Member(new, run.id, *place, number, queue, host, takes_slot, receipt, request, run.wanted)
    _add(ledger, [task])
    return task


def _add(ledger: Ledger, members: list[Member]) -> None:
    _number_orders(ledger, members)
    sql.insert("jobs_member", COLUMNS, list(map(astuple, members)))


def order(ledger: Ledger, members: Collection[Member]) -> None:
    """Tell their hosts what is wanted of them, until they acknowledge."""
    if members:
        _number_orders(ledger, members)
        save(members)


def kill(ledger: Ledger, task: Member) -> None:
    if task.ended_at is None:
        task.wanted = "kill"
        order(ledger, [task])


def _number_orders(ledger: Ledger, members: Collection[Member]) -> None:
    for member, serial in zip(members, sql.advance("order", len(members)), strict=True):
        member.order_serial, member.due_at = serial, ledger.now + RESEND_SECONDS
    wake.on_commit(*{wake.host(member.host) for member in members})


def save(members: Iterable[Member]) -> None:
    changed = [(*astuple(member)[FIRST_CHANGE:], member.id) for member in members]
    sql.update("jobs_member", COLUMNS[FIRST_CHANGE:], ("id",), changed)


def end(member: Member, how: End) -> None:
    """The caller saves it."""
    result = judge(how, "", member.started_at is not None)
    member.ended_at, member.result = how.at, msgspec.json.encode(result).decode()
    member.measured, member.request = msgspec.json.encode(how.usage).decode(), ""
    member.order_serial = member.due_at = None
    wake.on_commit(wake.stream(member.key))


def abandon(ledger: Ledger, members: Collection[Member]) -> None:
    """End them without waiting for their hosts, which are still told to kill them."""
    for member in members:
        end(member, End(ledger.now, failure="killed", reason="ended with its job"))
        member.wanted = "kill"
    order(ledger, members)


def with_tasks(run: RunRow, own: Mapping[str, float]) -> dict[str, float]:
    """The script's usage together with that of all its tasks."""
    total = dict(own)
    for task in tasks_of(run):
        for name, value in task.usage.items():
            total[name] = max(total.get(name, 0), value) if name in PEAKS else total.get(name, 0) + value
    return total

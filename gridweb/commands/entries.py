"""The lines of a job listing, whatever its format: one for each run, and one for each group of waiting tasks."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

from gridweb.cluster.kinds.queues import PE
from gridweb.jobs.categories import demand_of
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.errors import Invalid
from gridweb.language.ranges import TaskSet
from gridweb.scheduler.ordering import Priorities
from gridweb.scheduler.types import Demand, Priority
from gridweb.services import configuration, jobs, listing, sharing

HOLDS = frozenset({"hu", "ho", "hs", "hd", "hj", "ha"})
LIVE, UNFINISHED = frozenset("rs"), frozenset("prs")
STATE = re.compile(r"h[uosdja]?|.", re.DOTALL)
STATES = {state: {state} for state in (*"prsz", *HOLDS)} | {"f": {"z"}, "S": {"s"}, "h": {*HOLDS}, "a": {*UNFINISHED}}
UNRANKED = Priority(0, 0, 0, 0, 0, 0, 0)


@dataclass(eq=False, slots=True)
class Look:
    """What a line shows besides its job's id, name and tasks. Waiting jobs share these, so each is rendered once."""

    stage: Literal["running", "pending", "zombie"]
    state: str
    demand: Demand
    priority: Priority
    since: float  # its start, or else its submission
    slots: int
    run: RunRow | None = None
    queue: str = ""
    role: str = ""  # MASTER or SLAVE, where each slot has a line
    continues: bool = False  # the line before is of the same run in the same queue instance


Entry = tuple[JobRow, Look, str]  # the last is the tasks of an array


def parse_states(text: str) -> frozenset[str]:
    """The argument of qstat -s."""
    letters = STATE.findall(text.replace(",", ""))
    if unknown := set(letters) - STATES.keys():
        raise Invalid(f'error: "{min(unknown)}" is no job state for -s; -help lists them')
    return frozenset(state for letter in letters for state in STATES[letter])


def check_users(users: list[str], caller: str) -> list[str]:
    """The argument of -u."""
    for user in users:
        if user.startswith("@"):
            raise Invalid(f'error: -u takes users and patterns of them, not the group "{user}"')
    return [caller if user == "$user" else user for user in users]


class Entries:
    def __init__(self, users: Collection[str], states: frozenset[str] = LIVE) -> None:
        self._users, self._states = users, states
        self._listing = jobs.unfinished_jobs(users, only_running=states <= {*LIVE, "z"})

    @cached_property
    def _ranks(self) -> Priorities:
        """They cost as much as there are categories, everybody's."""
        return sharing.priorities()

    def running(self) -> Iterator[Entry]:
        """By id, each in its master's queue instance."""
        rank = cache(lambda category, second: self._ranks.running(demand_of(category), second))
        for job in self._listing.jobs if self._listing.runs else ():
            for run in self._listing.runs.get(job.id, ()):
                progress = job.progress
                if ("s" if run.suspension else "r") in self._states or run.task in self._held(progress):
                    since = run.started_at or run.dispatched_at
                    priority, demand = rank(run.category_id, int(since)), demand_of(run.category_id)
                    queue = f"{run.queue}@{run.host}"
                    look = Look("running", run.letters(progress), demand, priority, since, run.grant.slots, run, queue)
                    yield job, look, str(run.task) if job.is_array else ""

    def pending(self, each_task: bool = False) -> list[Entry]:
        """In order of priority. As in Grid Engine, a job that is held has none."""
        if not self._listing.jobs:
            return []
        entries: list[Entry] = []
        shared: dict[object, list[tuple[Look, str]]] = {}
        awaiting, ranked = self._awaiting(), self._ranks.ranked
        for job in self._listing.jobs:
            key = (
                job.category_id,
                job.tasks,
                int(job.submitted_at),
                job.is_array,
                job.id in awaiting,
                ranked.get(job.id),
            )
            lines = shared.get(key)
            if lines is None:
                lines = shared[key] = list(self._waiting(job, job.id in awaiting, each_task))
            for look, tasks in lines:
                entries.append((job, look, tasks))
        entries.sort(key=lambda entry: entry[1].priority.value, reverse=True)
        return entries

    def finished(self) -> list[Entry]:
        return [
            (job, Look("zombie", "z", job.demand, UNRANKED, job.submitted_at, least_slots(job.demand)), _all_tasks(job))
            for job in (jobs.recently_finished(self._users) if "z" in self._states else ())
        ]

    def _waiting(self, job: JobRow, awaits: bool, each_task: bool) -> Iterator[tuple[Look, str]]:
        progress, demand = job.progress, job.demand
        wanted = progress.waiting if "p" in self._states or ("ha" in self._states and progress.deferred) else NONE
        wanted |= self._held(progress) | (progress.blocked if awaits else NONE)
        for state, group in progress.waiting_groups:
            if tasks := group & wanted:
                ranked = "h" not in state and not progress.deferred
                priority = self._ranks.waiting(demand, int(job.submitted_at), job.id) if ranked else UNRANKED
                look = Look("pending", state, demand, priority, job.submitted_at, least_slots(demand))
                yield from ((look, str(each) if job.is_array else "") for each in (tasks if each_task else [tasks]))

    def _held(self, progress: Progress) -> TaskSet:
        held = NONE
        for state, tasks in ("hu", progress.user_hold), ("ho", progress.operator_hold), ("hs", progress.system_hold):
            if state in self._states:
                held |= tasks
        return held

    def _awaiting(self) -> set[int]:
        """The jobs that have a dependency of a kind that -s asks for."""
        if self._states.isdisjoint({"hj", "hd"}):
            return set()
        blocked = listing.requests_of([job.id for job in self._listing.jobs if job.progress.blocked])
        return {
            job_id
            for job_id, requested in blocked.items()
            if any(("hd" if kind == "tasks" else "hj") in self._states for _, kind in requested.predecessors)
        }


def least_slots(demand: Demand) -> int:
    return demand.pe_slots[0][0] if demand.pe else int(dict(demand.hard).get("slots", 1))


def _all_tasks(job: JobRow) -> str:
    return str(job.progress.tasks) if job.is_array else ""


def by_instance(running: Iterable[Entry], each_slot: bool) -> dict[str, list[Entry]]:
    """Runs with the share that they have of each queue instance."""
    pes = configuration.list_objects(PE) if each_slot else {}
    found: dict[str, list[Entry]] = {}
    for job, look, tasks in running:
        assert look.run
        grant = look.run.grant
        for index, part in enumerate(grant.parts):
            share = replace(look, queue=f"{part.queue}@{part.host}", slots=part.slots)
            shares = [share]
            if each_slot:
                script_has_slot = grant.pe not in pes or bool(pes[grant.pe or ""].values["job_is_first_task"])
                roles = ["SLAVE"] * part.slots if index else ["MASTER", *["SLAVE"] * (part.slots - script_has_slot)]
                shares = [replace(share, slots=1, role=role, continues=place > 0) for place, role in enumerate(roles)]
            found.setdefault(share.queue, []).extend((job, each, tasks) for each in shares)
    return found

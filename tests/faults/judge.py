"""Holds what the server says against what the jobs themselves wrote. No I/O."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

LOST = 22
# Why an attempt may have been made again without having run: a full disk, or a slave host that was away.
RETRY_CAUSES = "No space left on device", "did not take it"
TASK_REFUSALS = "cannot reach the Gridweb server", "the server failed", "disk is full", "No space left on device"


@dataclass
class Job:
    """As it was submitted and acknowledged."""

    name: str
    kind: str
    tasks: int = 1
    seconds: float = 0
    after: "Job | None" = None
    id: int = 0

    @property
    def rerunnable(self):
        return self.kind in ("rerunnable", "hostage")


class Line(NamedTuple):
    name: str
    job: int
    task: int
    what: str  # start, end, overlap; of a parallel job also task and qrsh
    words: list[str]

    @classmethod
    def parse(cls, text):
        name, job, task, what, *words = text.split()
        return cls(name, int(job), int(task), what, words)


class Attempt(NamedTuple):
    """A finished run, as the API gives it."""

    job: int
    task: int
    attempt: int
    host: str
    fate: str
    reason: str
    failed: int
    exit_status: int | None
    never_ran: bool


def _names_shepherd(places):
    """A shell whose shepherd died while it was starting has init for its parent."""
    return bool(places) and places[-1][1] != "1"


class Judge:
    """`killed` has the (host, pid) of each shepherd that was killed, and `accounted` the (job, task) of each record."""

    def __init__(self, jobs, lines, attempts, accounted, killed):
        self.tally = Counter()
        self._jobs, self._lines, self._accounted, self._killed = jobs, lines, Counter(accounted), set(killed)
        self._written, self._attempts = defaultdict(lambda: defaultdict(list)), defaultdict(list)
        self._unspent = set(killed)  # a shepherd has one run, so its death excuses one loss
        self._lost_unseen = []
        for line in lines:
            self._written[line.job, line.task][line.what].append(line.words)
        for attempt in sorted(attempts):
            self._attempts[attempt.job, attempt.task].append(attempt)

    def problems(self):
        expected = {(job.id, task): job for job in self._jobs for task in range(1, job.tasks + 1)}
        found = [
            f"job {job}.{task} {words}" for (job, task), each in expected.items() for words in self._task(each, task)
        ]
        strangers = {*self._written, *self._attempts, *self._accounted} - expected.keys()
        found += [f"job {job}.{task} was never acknowledged" for job, task in sorted(strangers)]
        return [*found, *self._unexplained_losses(), *self._early_starts()]

    def _task(self, job, task):
        written, attempts = self._written[job.id, task], self._attempts[job.id, task]
        if not attempts:
            yield "was acknowledged, and has no finished run"
            return
        if [each.attempt for each in attempts] != list(range(1, len(attempts) + 1)):
            yield f"has the attempts {[each.attempt for each in attempts]}"
        if self._accounted[job.id, task] != len(attempts):
            yield f"has {self._accounted[job.id, task]} accounting records for {len(attempts)} attempts"
        for each in attempts[:-1]:
            self.tally[each.fate] += 1
            retried = each.fate == "retried" and any(cause in each.reason for cause in RETRY_CAUSES)
            if not (retried or (job.rerunnable and each.fate == "rescheduled")):
                yield f"was tried again after it had {each.fate}: {each.reason}"
        if len(written["start"]) > sum(each.fate != "retried" for each in attempts):
            yield f"started {len(written['start'])} times"
        if written["overlap"]:
            yield "had two copies running at once"
        yield from self._result(job, written, attempts[-1])
        if job.kind == "parallel":
            yield from self._parallel_task(job, written)

    def _result(self, job, written, last):
        if last.failed == LOST:
            self.tally["lost with a killed shepherd"] += 1
            if not (written["start"] and self._spend(written["start"][-1])):
                if _names_shepherd(written["start"]) and last.attempt == 1:
                    yield f"is marked lost, though its shepherd was not killed: {last.reason}"
                else:
                    self._lost_unseen.append(last)
        elif not written["end"]:
            yield f"never came to its end, and is recorded as: {last.reason}"
        elif (last.exit_status, last.failed, last.host) != (int(written["end"][-1][0]), 0, written["start"][-1][0]):
            yield f"wrote {dict(written)}, and is recorded on {last.host} as: {last.reason}"

    def _parallel_task(self, job, written):
        if len(written["task"]) > 1:
            yield "had its task started twice"
        for said in map(" ".join, written["qrsh"]):
            if said == f"6 from-{job.name}" and written["task"]:
                continue
            if any(cause in said for cause in TASK_REFUSALS):
                self.tally["parallel tasks refused"] += 1
            elif written["task"] and self._spend(written["task"][0]):
                self.tally["parallel tasks lost with a killed shepherd"] += 1
            elif not _names_shepherd(written["task"]) and "lost" in said:
                self._lost_unseen.append(Attempt(job.id, 1, 1, "", "failed", said, LOST, None, True))
            elif not self._was_killed(written["start"][0]):  # its own end kills the task
                yield f"got this from its task: {said}"

    def _was_killed(self, place):
        return (place[0], int(place[1])) in self._killed

    def _spend(self, place):
        shepherd = place[0], int(place[1])
        found = shepherd in self._unspent
        self._unspent.discard(shepherd)
        return found

    def _unexplained_losses(self):
        """A shepherd may have been killed before its job could name it."""
        for attempt in sorted(self._lost_unseen, key=lambda each: not each.host):
            if shepherd := next((each for each in sorted(self._unspent) if attempt.host in ("", each[0])), None):
                self._unspent.remove(shepherd)
            else:
                yield f"job {attempt.job}.{attempt.task} is marked lost, with no shepherd killed: {attempt.reason}"

    def _early_starts(self):
        first, last = {}, {}
        for number, line in enumerate(self._lines):
            first.setdefault(line.job, number)
            last[line.job] = number
        for job in self._jobs:
            if job.after and first.get(job.id, len(self._lines)) < last.get(job.after.id, -1):
                yield f"job {job.id} started before job {job.after.id} had ended"

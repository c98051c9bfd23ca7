"""A DRMAA session: submitting, controlling and waiting."""

import os
import re
from collections.abc import Mapping, Sequence

from gridweb_client.api import FINAL, Client, Failure, Refused, Unreachable
from gridweb_client.connection import RETRY_SECONDS
from gridweb_client.drmaa.endings import EXITED, Ending, ending_of, status_of
from gridweb_client.drmaa.standard import ALL_JOBS, ANY_JOB, FOR_EVER, Control, DrmaaError, Errno, Status
from gridweb_client.drmaa.template import Template
from gridweb_client.drmaa.watcher import TaskId, Watcher
from gridweb_client.shapes import Action, JobInfo

LOCAL = "local"  # the contact that stands for this host's socket
ID = re.compile(r"([1-9][0-9]{0,17})(?:\.([1-9][0-9]{0,9}))?")
# With the error for a job in the wrong state.
ACTIONS: dict[Control, tuple[Action, Errno]] = {
    Control.SUSPEND: ("suspend", Errno.SUSPEND_INCONSISTENT_STATE),
    Control.RESUME: ("resume", Errno.RESUME_INCONSISTENT_STATE),
    Control.HOLD: ("hold", Errno.HOLD_INCONSISTENT_STATE),
    Control.RELEASE: ("release", Errno.RELEASE_INCONSISTENT_STATE),
    Control.TERMINATE: ("delete", Errno.INVALID_JOB),
}
REFUSALS = {
    "invalid": Errno.INVALID_ARGUMENT,
    "unauthenticated": Errno.AUTH_FAILURE,
    "denied": Errno.AUTH_FAILURE,
    "not_found": Errno.INVALID_JOB,
    "limit_reached": Errno.TRY_LATER,
}


def errno_of(failure: Failure) -> Errno:
    if isinstance(failure, Refused):
        return REFUSALS.get(failure.code, Errno.INTERNAL_ERROR)
    return Errno.DRM_COMMUNICATION_FAILURE


def default_contact() -> str:
    return os.environ.get("GRIDWEB_URL") or LOCAL


class Session:
    def __init__(self, contact: str) -> None:
        self.contact = contact or default_contact()
        url = "" if self.contact == LOCAL else self.contact
        try:
            first = Client(url, patience=RETRY_SECONDS)
        except Failure as failure:
            errno = Errno.INVALID_CONTACT_STRING if contact else Errno.DEFAULT_CONTACT_STRING_ERROR
            raise DrmaaError(errno, f'the contact must be "{LOCAL}" or a server\'s URL: {failure}') from None
        try:
            self._user, cursor = first.request("GET", "me")["name"], first.cursor()
        except Unreachable as failure:
            raise DrmaaError(Errno.DRMS_INIT_FAILED, str(failure)) from None
        self._client, self._watcher = Client(url), Watcher(Client(url, patience=0), cursor)
        self._submitted: set[int] = set()

    def close(self) -> None:
        """Its jobs go on."""
        self._watcher.close()

    def run(self, template: Template, env: Mapping[str, str], tasks: range | None = None) -> list[str]:
        text = f"{tasks.start}-{tasks.stop - 1}:{tasks.step}" if tasks else None
        with self._watcher.adding() as added:
            try:
                job = self._client.submit(**template.job(self._client, env, text))
            except Refused as refusal:
                if refusal.code not in ("invalid", "denied", "conflict", "not_found", "too_large"):
                    raise
                raise DrmaaError(Errno.DENIED_BY_DRM, refusal.message) from None
            self._submitted.add(job)
            added |= dict.fromkeys(TaskId(job, task) for task in tasks or [None])
        return list(map(str, added))

    def control(self, which: str, control: int) -> None:
        if control not in ACTIONS:
            raise DrmaaError(Errno.INVALID_ARGUMENT, f"there is no action {control}")
        action, inconsistent = ACTIONS[Control(control)]
        if which == ALL_JOBS:
            self._control_all(action)
            return
        job, task = _parse(which)
        try:
            outcomes = self._client.act(action, job, tasks=str(task) if task else None)
        except Refused as refusal:
            if refusal.code != "conflict":
                raise
            raise DrmaaError(inconsistent, refusal.message) from None
        if action in ("suspend", "resume") and all(outcome["effect"] == "unchanged" for outcome in outcomes):
            raise DrmaaError(inconsistent, f"cannot {action} job {which}: it is so already")

    def status(self, which: str) -> Status:
        task = _parse(which)
        if not self._watcher.knows(task):
            self._job_of(task)
        found = self._client.task(task.job, task.task or 1)
        if found["state"] in FINAL:
            return Status.DONE if status_of(found["run"]) & EXITED else Status.FAILED
        if found["state"] == "running":
            by_user = found["suspended_by_hand"]
            return Status(Status.RUNNING + 2 * by_user + (len(found["suspensions"]) > by_user))
        by_user = "user_hold" in found["holds"]
        by_system = len(found["holds"]) > by_user or found["blocked"] or found["state"] == "error"
        return Status(Status.QUEUED_ACTIVE + 2 * by_user + by_system)

    def wait(self, which: str, timeout: int) -> tuple[str, Ending]:
        _check_timeout(timeout)
        task, ending = self._watcher.reap(None if which == ANY_JOB else self._adopted(which), timeout)
        return str(task), ending

    def synchronize(self, ids: Sequence[str], timeout: int, dispose: bool) -> None:
        _check_timeout(timeout)
        tasks = [self._adopted(which) for which in ids if which != ALL_JOBS]
        self._watcher.await_all(tasks + self._watcher.unreaped() * (ALL_JOBS in ids), timeout, dispose)

    def _control_all(self, action: Action) -> None:
        """Jobs that have ended, or are in another state, are passed over."""
        whole = []
        for job, tasks in self._watcher.live_tasks().items():
            if job in self._submitted or tasks == {None}:
                whole.append(job)
            else:  # the array's other tasks have not joined the session
                self._try(action, [job], ",".join(map(str, tasks)))
        if whole:
            self._try(action, whole)

    def _try(self, action: Action, jobs: list[int], tasks: str | None = None) -> None:
        try:
            self._client.act(action, *jobs, tasks=tasks)
        except Refused as refusal:
            if refusal.code not in ("conflict", "not_found"):
                raise

    def _adopted(self, which: str) -> TaskId:
        """Any job of the user's joins the session when it is waited for, so a restarted program can go on."""
        task = _parse(which)
        if not self._watcher.knows(task):
            with self._watcher.adding() as added:
                if (job := self._job_of(task))["owner"] != self._user:
                    raise DrmaaError(Errno.AUTH_FAILURE, f"job {task.job} is someone else's")
                found = self._client.task(task.job, task.task or 1)
                added[task] = ending_of(job, found["run"]) if found["state"] in FINAL else None
        return task

    def _job_of(self, task: TaskId) -> JobInfo:
        job = self._client.job(task.job)
        if job["is_array"] != bool(task.task):
            form = f"{task.job}.TASK" if job["is_array"] else task.job
            raise DrmaaError(Errno.INVALID_JOB, f"there is no job {task}; did you mean {form}?")
        return job


def _parse(text: str) -> TaskId:
    if not (match := ID.fullmatch(text)):
        raise DrmaaError(Errno.INVALID_ARGUMENT, f'"{text[:200]}" is not a job\'s id')
    return TaskId(int(match[1]), int(match[2]) if match[2] else None)


def _check_timeout(timeout: int) -> None:
    if timeout < FOR_EVER:
        raise DrmaaError(Errno.INVALID_ARGUMENT, f"a timeout cannot be {timeout}")

"""The REST API for Python scripts. It needs nothing but the standard library."""

import json
import math
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Unpack, cast
from urllib.parse import quote, urlencode

from gridweb_client.connection import ANSWER_SECONDS, AWAY, Failure
from gridweb_client.shapes import (
    Action,
    Event,
    Events,
    Inspection,
    JobInfo,
    JobOutcome,
    JobSpec,
    JobSummary,
    Stream,
    TaskDetail,
)
from gridweb_client.transport import Answer, NotSent, Transport

__all__ = ["Client", "Failure", "JobSpec", "Refused", "Unreachable"]

POLL_SECONDS = 30
FOLLOW_SECONDS = 0.5
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2
IN_URLS = "/?&=%@,:*"  # what a path may hold as it is
FINAL = "succeeded", "failed", "deleted"
ENDINGS = "finished", "deleted"  # the kinds of event that can end a task


class Refused(Failure):
    """The server said no, and changed nothing."""

    def __init__(self, message: str, code: str, field: str | None = None) -> None:
        super().__init__(message, code, field)
        self.message, self.code, self.field = message, code, field

    def __str__(self) -> str:
        return self.message


class Unreachable(Failure):
    """No answer came in time. The request may have taken effect; a submission can be repeated with the same key."""


class Client:
    """On a cluster host it needs no arguments. It tries each request for `patience` seconds, and is thread-safe."""

    def __init__(
        self, url: str | None = None, token: str | None = None, ca: str | None = None, patience: float = 60
    ) -> None:
        self._transport, self._patience = Transport(url, token, ca), patience
        self.url = self._transport.url

    def submit(self, *, key: str | None = None, **spec: Unpack[JobSpec]) -> int:
        """The new job's id. A repeat with the same `key`, even by another process, makes no second job."""
        return int(self.request("POST", "jobs", spec, key=key or _new_key())["id"])

    def submit_many(self, specs: Iterable[JobSpec], key: str | None = None) -> list[int]:
        """All of up to 20,000 jobs, or none."""
        listed = list(specs)
        return [job["id"] for job in self.request("POST", "jobs", listed, key=key or _new_key())] if listed else []

    def job(self, job: int) -> JobInfo:
        return cast(JobInfo, self.request("GET", f"jobs/{job}"))

    def task(self, job: int, task: int = 1) -> TaskDetail:
        return cast(TaskDetail, self.request("GET", f"jobs/{job}/tasks/{task}"))

    def inspect(self, job: int, task: int | None = None) -> Inspection:
        """A look inside a running job; of an array, by default its first running task. It takes a second or more."""
        return cast(Inspection, self.request("GET", f"jobs/{job}/inspection", task=task))

    def jobs(self, **filters: object) -> Iterator[JobSummary]:
        """Newest first. The filters are those of `GET jobs`, such as `owner` and `state`."""
        return self.pages("jobs", **filters)

    def act(self, action: Action, *jobs: int, tasks: str | None = None) -> list[JobOutcome]:
        """What became of each job. It is refused only if nothing could be done."""
        wanted = {"action": action, "jobs": jobs, "tasks": tasks}
        answer = self.request("POST", "jobs/actions", wanted, repeatable=action not in ("reschedule", "clear"))
        return cast(list[JobOutcome], answer["results"])

    def wait(self, job: int, timeout: float | None = None) -> JobInfo:
        """The job once it has finished, in whatever way; or TimeoutError."""
        for seconds in _turns(timeout):
            found: JobInfo = self.request("GET", f"jobs/{job}/wait", timeout=seconds)
            if found["finished_at"] is not None:
                return found
        raise TimeoutError(f"job {job} has not finished: its state is {found['state']}")

    def as_finished(self, jobs: Iterable[int], timeout: float | None = None) -> Iterator[JobInfo]:
        """Each of these jobs as soon as it has finished; then TimeoutError, if some have not."""
        turns, cursor, owners = _turns(timeout), self.cursor(), dict[int, str]()
        for job in map(self.job, dict.fromkeys(jobs)):
            if job["finished_at"] is None:
                owners[job["id"]] = job["owner"]
            else:
                yield job
        owner = next(iter(owners.values())) if len(set(owners.values())) == 1 else "*"
        caught_up = True
        while owners:
            if (seconds := next(turns, None) if caught_up else 0) is None:
                raise TimeoutError(f"{len(owners)} of the jobs have not finished")
            batch = self.read_events(cursor, seconds, owner=owner, kind=ENDINGS)
            cursor, caught_up = batch["next"], batch["caught_up"]
            for event in batch["results"]:
                if event["job"]["finished_at"] is not None and owners.pop(event["job"]["id"], ""):
                    yield self.job(event["job"]["id"])

    def output(self, job: int, stream: Stream = "stdout", task: int = 1) -> bytes:
        """All that the task has written so far."""
        return b"".join(self._pieces(job, stream, task, 0))

    def follow(self, job: int, stream: Stream = "stdout", task: int = 1) -> Iterator[bytes]:
        """The task's output as it grows, until the task has finished. It may still be waiting."""
        offset, file = 0, None
        while True:
            found = self.task(job, task)  # before the output, so that nothing is written after the last piece
            if (run := found["run"]) and (path := run[stream]):
                offset, file = offset if path == file else 0, path  # another attempt may have another file
                for piece in self._pieces(job, stream, task, offset):
                    offset += len(piece)
                    yield piece
            if found["state"] in FINAL:
                return
            time.sleep(FOLLOW_SECONDS)

    def cursor(self) -> int:
        """Where the stream of events stands now."""
        return int(self.request("GET", "events")["next"])

    def events(self, cursor: int | None = None, **filters: object) -> Iterator[Event]:
        """Without end, from after the event with the id `cursor`, or from now. The filters are `GET events`'s."""

        def after(cursor: int) -> Iterator[Event]:
            while True:
                batch = self.read_events(cursor, POLL_SECONDS, **filters)
                yield from batch["results"]
                cursor = batch["next"]

        return after(self.cursor() if cursor is None else cursor)

    def read_events(self, cursor: int, timeout: float = 0, **filters: Any) -> Events:
        """One batch, after waiting up to `timeout` seconds for its first event."""
        return cast(Events, self.request("GET", "events", cursor=cursor, timeout=timeout, **filters))

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """Every item of a list that comes in pages."""
        while True:
            page = self.request("GET", path, **query)
            yield from page["results"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def request(
        self, method: str, path: str, body: object = None, /, *, key: str = "", repeatable: bool = False, **query: Any
    ) -> Any:
        """Any request, with `path` under /api/v1/. If its answer is lost, it is sent again only if that is harmless."""
        headers = {"Idempotency-Key": key} if key else {}
        data = b"" if body is None else json.dumps(body, default=os.fspath).encode()
        answer = self._send(method, path, query, data, headers, repeatable or bool(key) or method == "GET")
        return _content(answer) if answer.body else None

    def _pieces(self, job: int, stream: Stream, task: int, offset: int) -> Iterator[bytes]:
        while True:
            answer = self._send("GET", f"jobs/{job}/output", {"stream": stream, "task": task, "offset": offset})
            offset += len(answer.body)
            if answer.body:
                yield answer.body
            if not answer.body or offset >= int(answer.headers["X-Size"]):
                return

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: bytes = b"",
        headers: Mapping[str, str] = {},
        repeatable: bool = True,
    ) -> Answer:
        target, seconds = _target(path, query), ANSWER_SECONDS + float(query.get("timeout") or 0)
        deadline, pause = None, FIRST_PAUSE
        while True:
            try:
                answer = self._transport.send(method, target, body, headers, seconds)
            except OSError as error:
                trouble, again = error.strerror or str(error), repeatable or isinstance(error, NotSent)
            else:
                if answer.status < 400:
                    return answer
                if answer.status not in AWAY:
                    raise _refusal(answer)
                trouble, again = str(_refusal(answer)), repeatable
            deadline = deadline or time.monotonic() + self._patience
            if not again or time.monotonic() >= deadline:
                raise Unreachable(f"no answer from Gridweb{f' at {self.url}' * bool(self.url)}: {trouble}")
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


def _new_key() -> str:
    return os.urandom(16).hex()


def _turns(timeout: float | None) -> Iterator[float]:
    """The lengths of long polls that fill this time. There is at least one."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)

    def lengths() -> Iterator[float]:
        while (left := deadline - time.monotonic()) > 0:
            yield round(min(left, POLL_SECONDS), 3)
        yield 0

    return lengths()


def _target(path: str, query: Mapping[str, Any]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, bool):
            given[name] = str(value).lower()
        elif isinstance(value, Collection) and not isinstance(value, str):
            given[name] = ",".join(map(str, value))
    joint = "&" if "?" in path else "?"
    return f"/api/v1/{quote(path, safe=IN_URLS)}{joint * bool(given)}{urlencode(given, safe=',')}"


def _content(answer: Answer) -> Any:
    try:
        return json.loads(answer.body)
    except ValueError:
        raise _foreign(answer) from None


def _refusal(answer: Answer) -> Failure:
    try:
        error = json.loads(answer.body)["error"]
        return Refused(error["message"], error["code"], error["field"])
    except (ValueError, LookupError, TypeError):
        return _foreign(answer)


def _foreign(answer: Answer) -> Failure:
    return Failure(f"the answer, with HTTP status {answer.status}, is not a Gridweb server's")

"""Samples of a run's processes, fetched from all its hosts at once, as files that their agents make up."""

import secrets
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import connection

from gridweb.dispatch import files, hosts
from gridweb.language.errors import Unavailable
from gridweb_agent.inspection.sample import Sample, SampleName
from gridweb_agent.wire import FileReply, RunKey, decode

HOSTS_AT_ONCE = 16
PIECE_BYTES, LARGEST_SAMPLE = 2**20, 2**26
PATIENCE_SECONDS = 45  # for a host that answers, but is not done
TRIES = 2  # for one that does not answer


def take(run: RunKey, owner: str, names: Collection[str]) -> dict[str, Sample | str]:
    """By host. A str says why it has given none."""

    def fetch(host: str) -> Sample | str:
        try:
            return _fetch(host, owner, SampleName(host, run, secrets.token_hex(8)).path())
        except Unavailable as refusal:
            return refusal.message
        except ValueError as error:
            return f"its answer makes no sense: {error}"
        finally:
            connection.close()

    with ThreadPoolExecutor(HOSTS_AT_ONCE, "samples") as threads:
        return dict(zip(names, threads.map(fetch, names), strict=True))


def _fetch(host: str, owner: str, path: str) -> Sample:
    data, deadline = bytearray(), time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        reply = _piece(host, owner, path, len(data))
        if reply.error or reply.size > LARGEST_SAMPLE:
            raise Unavailable(reply.error or f"its answer is larger than {LARGEST_SAMPLE >> 20} MiB")
        data += reply.data
        if 0 < reply.size <= len(data):
            return decode(bytes(data), Sample)
    raise Unavailable(f"it had not read the job's processes after {PATIENCE_SECONDS} s")


def _piece(host: str, owner: str, path: str, offset: int) -> FileReply:
    for _ in range(TRIES):
        if hosts.is_heard(host):
            with suppress(Unavailable):
                return files.read(host, owner, path, offset, PIECE_BYTES)
    raise Unavailable("the host does not answer")

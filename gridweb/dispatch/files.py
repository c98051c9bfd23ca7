"""A user's files on an execution host: the question rides on the agent's poll, and the agent posts the answer."""

import secrets
import threading
import time

from gridweb import slow_lane, wake
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.board import board
from gridweb.dispatch import hosts
from gridweb.language.errors import Unavailable
from gridweb_agent.wire import FileReply, FileRequest

PATIENCE_SECONDS = 5
ABANDONED_SECONDS = 600  # by a server that died while it waited

# Both have a box for each host.
_unsent = board("file requests", str, FileRequest)
_replies = board("file replies", str, list[FileReply])  # empty while one is awaited


def read(host: str, user: str, path: str, offset: int, length: int) -> FileReply:
    """While the host is not heard, another may have the file on a shared file system."""
    request = FileRequest(secrets.token_hex(16), user, path, offset, length)
    if hosts.is_heard(host):
        return _ask(host, request)
    if (other := host_for(user)) and not (reply := _ask(other, request)).error:
        return reply
    raise Unavailable(f"host {host}, which has the file, is not heard")


def list_directory(host: str, user: str, path: str, most: int) -> FileReply:
    return _ask(host, FileRequest(secrets.token_hex(16), user, path, 0, most, listing=True))


def host_for(user: str, preferred: str = "") -> str | None:
    """An execution host that is heard, and can act as this user."""
    able = "SELECT name FROM dispatch_hoststate WHERE heard AND only_user IN ('', %s) ORDER BY name != %s, name"
    known = current().cluster.hosts
    return next((name for (name,) in sql.select(able, [user, preferred]) if name in known), None)


def _ask(host: str, request: FileRequest) -> FileReply:
    slow_lane.enter("files")
    _replies.drop_older(ABANDONED_SECONDS)
    woken, topic, deadline = threading.Event(), _topic(request.id), time.monotonic() + PATIENCE_SECONDS
    wake.listen(topic, woken.set)
    try:
        _replies.put(request.id, [], host)
        _unsent.put(request.id, request, host)
        wake.now(wake.host(host))
        while woken.wait(deadline - time.monotonic()):
            woken.clear()
            if replies := _replies.get(request.id, host):
                return replies[0]
        raise Unavailable(f"host {host} did not answer in {PATIENCE_SECONDS} s")
    finally:
        wake.unlisten(topic, woken.set)
        for notes in _unsent, _replies:
            notes.drop(request.id, host)


def take_requests(host: str) -> list[FileRequest]:
    return list(_unsent.take(host).values())


def answer(host: str, reply: FileReply) -> None:
    if _replies.get(reply.id, host) == []:
        _replies.put(reply.id, [reply], host)
        wake.now(_topic(reply.id))


def _topic(request: str) -> str:
    return f"file/{request}"

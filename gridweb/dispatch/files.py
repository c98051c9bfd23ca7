"""A user's files on an execution host: the question rides on the agent's poll, and the agent posts the answer."""

import secrets
import threading
from concurrent.futures import Future

from gridweb import slow_lane, wake
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import hosts
from gridweb.language.errors import Unavailable
from gridweb_agent.wire import FileReply, FileRequest

PATIENCE_SECONDS = 5

_lock = threading.Lock()
_unsent: dict[str, dict[str, FileRequest]] = {}
_awaited: dict[tuple[str, str], Future[FileReply]] = {}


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
    reply = Future[FileReply]()
    with _lock:
        _unsent.setdefault(host, {})[request.id] = request
        _awaited[host, request.id] = reply
    wake.now(wake.host(host))
    try:
        return reply.result(PATIENCE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"host {host} did not answer in {PATIENCE_SECONDS} s") from None
    finally:
        with _lock:
            _unsent.get(host, {}).pop(request.id, None)
            _awaited.pop((host, request.id), None)


def take_requests(host: str) -> list[FileRequest]:
    with _lock:
        return list(_unsent.pop(host, {}).values())


def answer(host: str, reply: FileReply) -> None:
    with _lock:
        awaited = _awaited.pop((host, reply.id), None)
    if awaited:
        awaited.set_result(reply)

"""Reading a file on an execution host: the question rides on the agent's poll, and the agent posts the answer."""

import secrets
import threading
from concurrent.futures import Future

from gridweb import wake
from gridweb.dispatch import hosts
from gridweb.language.errors import Unavailable
from gridweb_agent.wire import FileReply, FileRequest

PATIENCE_SECONDS = 5

_lock = threading.Lock()
_unsent: dict[str, dict[str, FileRequest]] = {}
_awaited: dict[tuple[str, str], Future[FileReply]] = {}


def read(host: str, user: str, path: str, offset: int, length: int) -> FileReply:
    if not hosts.is_heard(host):
        raise Unavailable(f"host {host}, which has the file, is not heard")
    request, reply = FileRequest(secrets.token_hex(16), user, path, offset, length), Future[FileReply]()
    with _lock:
        _unsent.setdefault(host, {})[request.id] = request
        _awaited[host, request.id] = reply
    wake.now(wake.host(host))
    try:
        return reply.result(PATIENCE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"host {host}, which has the file, did not answer") from None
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

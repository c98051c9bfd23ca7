"""The C functions of functions.h. Each method has its function's name without `drmaa_`, and no `why`."""

import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from gridweb_client.api import Failure
from gridweb_client.drmaa import endings
from gridweb_client.drmaa.session import Session, default_contact, errno_of
from gridweb_client.drmaa.standard import SCALARS, VECTORS, DrmaaError, Errno
from gridweb_client.drmaa.template import Template

Pointer = Any
Held = TypeVar("Held")
INTERRUPTED = -1  # start.c passes the Ctrl-C on
SHORTEST_ID_BUFFER = 20  # with less, a job could be submitted or reaped and its id be lost
WITHOUT_WHY = "get_next_", "get_num_"


class Texts:
    def __init__(self, texts: Iterable[str]) -> None:
        self.all = list(texts)
        self.unread = iter(self.all)


class Exports:
    def __init__(self, ffi: Any, lib: Any) -> None:
        self._ffi, self._lib = ffi, lib
        self._session: Session | None = None
        self._opening = threading.Lock()
        # A handle is a number, not an address, so that a stale one is an error and no crash.
        self._held: dict[int, object] = {}
        self._numbers = itertools.count(1)

    def init(self, contact: Pointer) -> None:
        with self._opening:
            if self._session:
                raise DrmaaError(Errno.ALREADY_ACTIVE_SESSION, "a session is open already")
            self._session = Session(self._text(contact) if contact else "")

    def exit(self) -> None:
        with self._opening:
            self._active().close()
            self._session = None

    def version(self, major: Pointer, minor: Pointer) -> None:
        _given(major)[0], _given(minor)[0] = 1, 0

    def get_contact(self, buffer: Pointer, size: int) -> None:
        self.write(_given(buffer), size, self._session.contact if self._session else default_contact())

    def get_drm_system(self, buffer: Pointer, size: int) -> None:
        self.write(_given(buffer), size, "Gridweb")

    get_drmaa_implementation = get_drm_system

    def allocate_job_template(self, made: Pointer) -> None:
        self._active()
        self._hand_out(_given(made), Template())

    def delete_job_template(self, job: Pointer) -> None:
        self._find(job, Template)
        self._release(job)

    def set_attribute(self, job: Pointer, name: Pointer, value: Pointer) -> None:
        self._find(job, Template).set(self._text(name), self._text(value))

    def get_attribute(self, job: Pointer, name: Pointer, buffer: Pointer, size: int) -> None:
        self.write(_given(buffer), size, self._find(job, Template).get(self._text(name)))

    def set_vector_attribute(self, job: Pointer, name: Pointer, values: Pointer) -> None:
        self._find(job, Template).set_vector(self._text(name), self._texts(values))

    def get_vector_attribute(self, job: Pointer, name: Pointer, values: Pointer) -> None:
        self._hand_out(_given(values), Texts(self._find(job, Template).get_vector(self._text(name))))

    def get_attribute_names(self, names: Pointer) -> None:
        self._hand_out(_given(names), Texts(SCALARS))

    def get_vector_attribute_names(self, names: Pointer) -> None:
        self._hand_out(_given(names), Texts(VECTORS))

    def _next(self, texts: Pointer, buffer: Pointer, size: int) -> None:
        if (text := next(self._find(texts, Texts).unread, None)) is None:
            raise DrmaaError(Errno.NO_MORE_ELEMENTS, "")
        self.write(_given(buffer), size, text)

    def _count(self, texts: Pointer, count: Pointer) -> None:
        _given(count)[0] = len(self._find(texts, Texts).all)

    def _release(self, handle: Pointer) -> None:
        self._held.pop(int(self._ffi.cast("uintptr_t", handle)), None)

    get_next_attr_name = get_next_attr_value = get_next_job_id = _next
    get_num_attr_names = get_num_attr_values = get_num_job_ids = _count
    release_attr_names = release_attr_values = release_job_ids = _release

    def run_job(self, buffer: Pointer, size: int, job: Pointer) -> None:
        _check_id_buffer(_given(buffer), size)
        self.write(buffer, size, self._active().run(self._find(job, Template), self._environment())[0])

    def run_bulk_jobs(self, ids: Pointer, job: Pointer, first: int, last: int, step: int) -> None:
        if not (0 < first <= last and step > 0):
            raise DrmaaError(Errno.INVALID_ARGUMENT, f"there are no tasks from {first} to {last} in steps of {step}")
        tasks, template = range(first, last + 1, step), self._find(job, Template)
        self._hand_out(_given(ids), Texts(self._active().run(template, self._environment(), tasks)))

    def control(self, job: Pointer, action: int) -> None:
        self._active().control(self._text(job), action)

    def job_ps(self, job: Pointer, state: Pointer) -> None:
        _given(state)[0] = self._active().status(self._text(job))

    def synchronize(self, ids: Pointer, timeout: int, dispose: int) -> None:
        self._active().synchronize(self._texts(ids), timeout, bool(dispose))

    def wait(self, job: Pointer, buffer: Pointer, size: int, status: Pointer, timeout: int, usage: Pointer) -> None:
        _check_id_buffer(buffer, size)
        ended, ending = self._active().wait(self._text(job), timeout)
        self.write(buffer, size, ended)
        if status:
            status[0] = ending.status
        if usage:
            self._hand_out(usage, Texts(f"{name}={value:.4f}" for name, value in ending.usage.items()))

    def wifexited(self, answer: Pointer, status: int) -> None:
        _given(answer)[0] = bool(status & endings.EXITED)

    def wexitstatus(self, answer: Pointer, status: int) -> None:
        _given(answer)[0] = endings.shell_status(status)

    def wifsignaled(self, answer: Pointer, status: int) -> None:
        _given(answer)[0] = bool(status & endings.SIGNALLED)

    def wtermsig(self, buffer: Pointer, size: int, status: int) -> None:
        self.write(_given(buffer), size, endings.signal_name(status))

    def wcoredump(self, answer: Pointer, status: int) -> None:
        _given(answer)[0] = bool(status & endings.CORE_DUMPED)

    def wifaborted(self, answer: Pointer, status: int) -> None:
        _given(answer)[0] = bool(status & endings.ABORTED)

    def write(self, buffer: Pointer, size: int, text: str) -> None:
        """As much as fits, in whole characters."""
        if buffer and size:
            text = text[: size - 1]
            while len(raw := text.encode(errors="surrogateescape")) >= size:
                text = text[:-1]
            self._ffi.memmove(buffer, raw + b"\0", len(raw) + 1)

    def _active(self) -> Session:
        if not (session := self._session):
            raise DrmaaError(Errno.NO_ACTIVE_SESSION, "no session is open")
        return session

    def _text(self, pointer: Pointer) -> str:
        return bytes(self._ffi.string(_given(pointer))).decode(errors="surrogateescape")

    def _texts(self, array: Pointer) -> list[str]:
        _given(array)
        return list(map(self._text, itertools.takewhile(bool, (array[index] for index in itertools.count()))))

    def _environment(self) -> dict[str, str]:
        """The process's own: `os.environ` does not see what a C program has set."""
        entries = (text.partition("=") for text in (self._texts(self._lib.environ) if self._lib.environ else ()))
        return {name: value for name, equals, value in entries if name and equals}

    def _hand_out(self, place: Pointer, held: object) -> None:
        self._held[number := next(self._numbers)] = held
        place[0] = self._ffi.cast("void *", number)

    def _find(self, handle: Pointer, kind: type[Held]) -> Held:
        if not isinstance(held := self._held.get(int(self._ffi.cast("uintptr_t", handle))), kind):
            raise DrmaaError(Errno.INVALID_ARGUMENT, "this template or list does not exist")
        return held


def _given(pointer: Pointer) -> Pointer:
    if not pointer:
        raise DrmaaError(Errno.INVALID_ARGUMENT, "an argument is NULL")
    return pointer


def _check_id_buffer(buffer: Pointer, size: int) -> None:
    if buffer and size < SHORTEST_ID_BUFFER:
        raise DrmaaError(Errno.INVALID_ARGUMENT, f"a job's id needs a buffer of {SHORTEST_ID_BUFFER} bytes")


def bind(ffi: Any, lib: Any) -> None:
    exports = Exports(ffi, lib)
    for symbol in dir(lib):
        if (name := symbol.removeprefix("py_drmaa_").lower()) == symbol:
            continue
        method = getattr(exports, name)
        if name.startswith("release_"):
            ffi.def_extern(symbol)(method)
        else:
            guarded = _guarded(exports, method, has_why=not name.startswith(WITHOUT_WHY))
            ffi.def_extern(symbol, error=Errno.INTERNAL_ERROR)(guarded)


def _guarded(exports: Exports, method: Callable[..., None], has_why: bool) -> Callable[..., int]:
    def call(*arguments: Any) -> int:
        try:
            method(*arguments[:-2] if has_why else arguments)
        except KeyboardInterrupt:
            return INTERRUPTED
        except BaseException as error:  # nothing can be raised through C
            errno, message = _verdict(error)
            if has_why:
                exports.write(arguments[-2], arguments[-1], message.encode(errors="replace").decode())
            return errno
        return Errno.SUCCESS

    return call


def _verdict(error: BaseException) -> tuple[Errno, str]:
    if isinstance(error, DrmaaError):
        return error.errno, str(error)
    if isinstance(error, Failure):
        return errno_of(error), str(error)
    return Errno.INTERNAL_ERROR, repr(error)

"""One running job submission verifier (JSV), and the line protocol with it. The server's pool uses this too."""

import os
import pwd
import re
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

INCLUDE = "util/resources/jsv/jsv_include.sh"
OWN_ROOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "sge_root")
LARGEST_ANSWER = 4 * 2**20
LAST_COMPLAINTS = 2000  # bytes of its standard error
QUIT_SECONDS = 1
# Another user gets only these of the server's variables: the rest may hold the database's password.
HARMLESS_VARIABLES = re.compile(r"PATH|LANG|TZ|(LC|SGE)_\w+")
NOT_RUNNABLE = "is either not a file or not executable"


class Broken(Exception):
    """Its text says what the verifier did."""


class Answer(NamedTuple):
    lines: list[str]  # LOG, PARAM and ENV lines, and last the RESULT
    complaints: str  # the end of its standard error
    failure: str  # if there is no RESULT, why


class Verifier:
    def __init__(self, path: str, user: str | None = None) -> None:
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            raise Broken(NOT_RUNNABLE)
        # A site's own SGE_ROOT may hold the Perl, Python and Tcl modules as well.
        own_root = {} if os.path.isfile(f"{os.environ.get('SGE_ROOT')}/{INCLUDE}") else {"SGE_ROOT": OWN_ROOT}
        try:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec "$0"', os.path.abspath(path)],  # the shell runs a script that has no #!
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                **_identity(user, {**os.environ, **own_root}),
            )
        except OSError as error:
            raise Broken(f"cannot be started{f' as {user}' * bool(user)}: {error.strerror}") from None
        self._pipes = [pipe for pipe in (self._process.stdin, self._process.stdout, self._process.stderr) if pipe]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes)
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
        self._listened = {self._output, self._errors}
        self._unsent, self._unread, self._complaints = bytearray(), bytearray(), b""
        self._allowance = 0
        self.saw_job = False  # in the last `verify`; if not, a failure was none of that job's doing

    def verify(self, parameters: Sequence[str], variables: Sequence[str], seconds: float) -> Answer:
        """After a failure, all that is left to do is `stop`."""
        lines: list[str] = []
        self.saw_job, self._allowance, failure = False, LARGEST_ANSWER, ""
        try:
            self._converse(parameters, variables, time.monotonic() + seconds, lines)
        except TimeoutError:
            failure = f"gave no answer within {seconds:g} s"
        except Broken as error:
            failure = str(error)
        complaints, self._complaints = self._complaints, b""
        return Answer(lines, complaints.decode(errors="replace").strip(), failure)

    def stop(self, at_once: bool) -> None:
        """Ends whatever it has started, too."""
        if not at_once:
            with suppress(OSError, Broken):
                self._unsent[:] = b"QUIT\n"
                deadline = time.monotonic() + QUIT_SECONDS
                while True:
                    self._exchange(deadline)
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        for pipe in self._pipes:
            pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(QUIT_SECONDS)

    def _converse(self, parameters: Sequence[str], variables: Sequence[str], deadline: float, lines: list[str]) -> None:
        self._send(["START"])
        wanted: Sequence[str] = ()
        while True:
            line = self._next_line(deadline)
            command, _, rest = line.partition(" ")
            if command == "ERROR":
                raise Broken(f"reported an error: {rest[:500]}")
            if command == "LOG" or (self.saw_job and command in ("PARAM", "ENV", "RESULT")):
                lines.append(line)
                if command == "RESULT":
                    return
            elif not self.saw_job and line.split() == ["SEND", "ENV"]:
                wanted = variables
            elif not self.saw_job and command == "STARTED":
                self._send([*parameters, *wanted, "BEGIN"])
                self.saw_job = True
            elif line:
                raise Broken(f"broke the protocol with the line {line[:200]!a}")

    def _send(self, lines: Sequence[str]) -> None:
        self._unsent += "\n".join([*lines, ""]).encode(errors="surrogateescape")

    def _next_line(self, deadline: float) -> str:
        while (end := self._unread.find(b"\n")) < 0:
            self._exchange(deadline)
        line = self._unread[:end].decode(errors="surrogateescape")
        del self._unread[: end + 1]
        return line.removesuffix("\r").lstrip()

    def _exchange(self, deadline: float) -> None:
        """Writes and reads together, since a verifier may talk before it has read all."""
        poll = select.poll()
        for descriptor in self._listened:
            poll.register(descriptor, select.POLLIN)
        if self._unsent:
            poll.register(self._input, select.POLLOUT)
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        ready = {descriptor for descriptor, _ in poll.poll(min(left, 60) * 1000)}
        if self._input in ready:
            try:
                del self._unsent[: os.write(self._input, self._unsent)]
            except BrokenPipeError:  # what it has said may tell why
                self._unsent.clear()
        if self._errors in ready:
            self._complaints = (self._complaints + self._read(self._errors))[-LAST_COMPLAINTS:]
        if self._output in ready:
            self._unread += self._read(self._output)
            if self._output not in self._listened:
                raise Broken("ended without an answer")

    def _read(self, descriptor: int) -> bytes:
        data = os.read(descriptor, 2**16)
        self._allowance -= len(data)
        if self._allowance < 0:
            raise Broken(f"printed more than {LARGEST_ANSWER >> 20} MiB")
        if not data:
            self._listened.remove(descriptor)
        return data


def ask_once(path: str, parameters: Sequence[str], variables: Sequence[str], seconds: float) -> Answer:
    try:
        verifier = Verifier(path)
    except Broken as error:
        return Answer([], "", str(error))
    answer = None
    try:
        answer = verifier.verify(parameters, variables, seconds)
        return answer
    finally:
        verifier.stop(at_once=not answer or bool(answer.failure))


def _identity(user: str | None, env: dict[str, str]) -> dict[str, Any]:
    try:
        account = pwd.getpwnam(user) if user else None
    except KeyError:
        raise Broken(f'cannot be started: there is no user "{user}"') from None
    if not account or account.pw_uid == os.geteuid():
        return {"env": env}
    env = {name: value for name, value in env.items() if HARMLESS_VARIABLES.fullmatch(name)}
    env |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"env": env, "user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups, "cwd": "/"}

"""The one front end of all q-commands. The server parses and renders; this only fetches what it asks for.

It imports next to nothing, since Python's start-up is most of a command's time.
"""

import _signal  # type: ignore[import-not-found]  # signal itself imports enum
import posix
import sys
import time
from _stat import S_ISREG

from gridweb_client import fastjson
from gridweb_client.connection import Connection, Failure
from gridweb_client.places import at_home, variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLES = "HOME", "LOGNAME", "PATH", "SHELL", "MAIL", "TZ", "TERM", "JOB_ID", "QRSH_WRAPPER"
DEFAULTS = {"qsub": ".sge_request", "qrsh": ".sge_request", "qlogin": ".sge_request", "qstat": ".sge_qstat"}
ZONE_LINK = "/etc/localtime"
LARGEST_FILE = 5 * 2**20
ATTACHERS = "qrsh", "qlogin"
SUBMITTERS = "qsub", "qalter", "qresub", *ATTACHERS
PATHS_ELSEWHERE = "-e", "-i", "-o", "-S", "-wd"  # on the job's host; to look at one here could hang on a mount
PUNCTUATION = str.maketrans("\"'", "  ")


def main() -> None:
    name = sys.argv[0].rpartition("/")[2]
    if name in ATTACHERS:
        _fill_standard_streams()
    try:
        status = _converse(name, _invocation(name))
    except Failure as failure:
        _write(2, _raw(f"error: {failure}\n"))
        status = 1
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 141
    posix._exit(status)  # nothing is buffered, and tearing the interpreter down takes a millisecond


def _fill_standard_streams() -> None:
    """Or the socket would take the place of one that is closed."""
    while (descriptor := posix.open("/dev/null", posix.O_RDWR)) <= 2:
        pass
    posix.close(descriptor)


def _converse(name: str, sent: "dict[str, Any]") -> int:
    connection = Connection()
    for_a_job = name == "qrsh" and "-inherit" in sent["argv"]  # which must outlast the server
    while True:
        try:
            answer = connection.call(name, fastjson.dumps(sent), for_ever=for_a_job or "resume" in sent)
        except KeyboardInterrupt:
            if "resume" not in sent:
                raise
            answer = Connection().call(name, fastjson.dumps(sent | {"interrupted": True}))
        if "need" in answer:
            _supply(name, sent, answer)
            continue
        if answer.get("resume") and _signal.getsignal(_signal.SIGTERM) == _signal.SIG_DFL:
            _signal.signal(_signal.SIGTERM, _signal.default_int_handler)
        _write(1, answer.get("stdout", b""))
        _write(2, _raw(answer["stderr"]))
        if answer.get("attach"):
            from gridweb_client.attachment import attach

            status, message = attach(connection, answer["attach"])
            _write(2, _raw(message and f"{message}\n"))
            return status
        if answer.get("resume") is None:
            return int(answer["status"])
        sent["resume"] = answer["resume"]


def _invocation(name: str) -> "dict[str, Any]":
    files = _default_files(DEFAULTS[name]) if name in DEFAULTS else {}
    # What the server is about to ask for goes unasked, to save a request.
    if name == "qsub":
        files |= _likely_script(sys.argv[1:])
    whole_env = name in SUBMITTERS and "-V" in sys.argv
    variables = _environment().items()
    return {
        "argv": [_as_typed(argument) for argument in sys.argv[1:]],
        "key": posix.urandom(16).hex(),
        "cwd": _directory(),
        "env": {key: value for key, value in variables if whole_env or key in VARIABLES or key.startswith("SGE_")},
        "whole_env": whole_env,
        "zone": variable("TZ").lstrip(":") or _zone_of_host(),
        "utc_offset": time.localtime().tm_gmtoff,
        "terminal": posix.isatty(2),
        "files": files,
    }


def _default_files(name: str) -> dict[str, str | dict[str, str]]:
    files, seen = {}, set()
    for shown, path in (f"~/{name}", at_home(name)), (name, name):
        if (inode := _inode_of_file(path)) and inode not in seen:
            files[shown] = _read(path)
            seen.add(inode)
    return files


def _inode_of_file(path: str) -> tuple[int, int] | None:
    try:
        found = posix.stat(path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if S_ISREG(found.st_mode) else None


def _zone_of_host() -> str:
    try:
        handle = posix.open(ZONE_LINK, posix.O_PATH)  # follows all links
    except OSError:
        return ""
    path = posix.readlink(f"/proc/self/fd/{handle}")
    posix.close(handle)
    return path.partition("zoneinfo/")[2]


def _likely_script(arguments: list[str]) -> dict[str, str | dict[str, str]]:
    """The first file on the command line, if it begins as a script does. A wrong guess is ignored by the server."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word == "-b":
            break
        if not word.startswith("-") and before not in PATHS_ELSEWHERE and _inode_of_file(word):
            content = _read(word)
            return {_as_typed(word): content} if isinstance(content, str) and content[:1] == "#" else {}
    return {}


def _supply(name: str, sent: "dict[str, Any]", answer: "dict[str, str]") -> None:
    need, text = answer["need"], answer["text"]
    if need == "file" and text not in sent["files"] and _was_named(text, sent):
        sent["files"][text] = _read(_raw(text))
    elif need == "stdin" and "stdin" not in sent:
        sent["stdin"] = _read(0)
        if not isinstance(sent["stdin"], str):
            raise Failure(f"cannot read the standard input: {sent['stdin']['error']}")
    elif need == "env" and name in SUBMITTERS and not sent["whole_env"]:
        sent.update(env=_environment(), whole_env=True)
    elif need == "edit" and name == "qconf" and "edit" not in sent:
        sent["edit"] = {"text": _edit(text), "note": answer["note"]}
    elif need == "jsv" and name in ("qsub", *ATTACHERS) and _follows("-jsv", text, sent):
        sent.setdefault("verdicts", []).append(_verify(text, answer["note"]))
    else:
        raise Failure(f"the server asked for what this command does not give: {need} {text[:200]}")


def _was_named(path: str, sent: "dict[str, Any]") -> bool:
    """By the user: as an argument, or after -@ in a script or a file of options."""
    return path in sent["argv"] or _follows("-@", path, sent)


def _follows(flag: str, path: str, sent: "dict[str, Any]") -> bool:
    if (flag, path) in zip(sent["argv"], sent["argv"][1:], strict=False):
        return True
    texts = [text for text in (*sent["files"].values(), sent.get("stdin")) if isinstance(text, str)]
    wanted = f" {flag} {' '.join(path.translate(PUNCTUATION).split())} "
    spaced = (text.replace(flag, f" {flag}").replace("#", " #").translate(PUNCTUATION) for text in texts)
    return any(wanted.replace("#", " #") in f" {' '.join(text.split())} " for text in spaced)


def _read(source: str | bytes | int) -> str | dict[str, str]:
    try:
        with open(source, "rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        return {"error": error.strerror or str(error)}
    return _text(content) if len(content) <= LARGEST_FILE else {"error": f"larger than {LARGEST_FILE >> 20} MiB"}


def _edit(text: str) -> str:
    import os
    import subprocess
    import tempfile

    editor = os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="qconf-") as directory:
        path = os.path.join(directory, "configuration")
        with open(path, "wb") as file:
            file.write(_raw(text))
        if subprocess.call(["/bin/sh", "-c", f'{editor} "$0"', path]):
            raise Failure(f"the editor ({editor}) failed, so nothing was changed")
        edited = _read(path)
    if not isinstance(edited, str):
        raise Failure(f"cannot read what the editor saved: {edited['error']}")
    return edited


def _verify(url: str, question: str) -> "dict[str, Any]":
    import os

    from gridweb_client.verifier import ask_once

    seconds = os.environ.get("SGE_JSV_TIMEOUT", "10")
    if not (seconds.isdecimal() and int(seconds)):
        raise Failure("SGE_JSV_TIMEOUT must be a whole number of seconds above 0")
    parameters, variables = fastjson.loads(question)
    return ask_once(os.fsdecode(_raw(url.removeprefix("script:"))), parameters, variables, float(seconds))._asdict()


def _environment() -> dict[str, str]:
    # As the process was given it: Python adds LC_CTYPE to its own copy.
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition("=") for entry in _text(file.read()).split("\0")]
    return {key: value for key, equals, value in entries if key and equals}


def _directory() -> str:
    try:
        return _text(posix.getcwdb())
    except OSError as error:
        raise Failure(f"cannot tell the current directory: {error.strerror}") from None


def _as_typed(argument: str) -> str:
    return _text(argument.encode(sys.getfilesystemencoding(), "surrogateescape"))


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _write(descriptor: int, raw: bytes | memoryview) -> None:
    if raw:
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(raw)

"""A job template: its attributes, and the job that they describe."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gridweb_client.api import Client
from gridweb_client.drmaa.standard import (
    ACTIVE,
    HELD,
    HOME,
    INDEX,
    SCALARS,
    UNSUPPORTED,
    VECTORS,
    WORKDIR,
    DrmaaError,
    Errno,
)
from gridweb_client.drmaa.times import parse_length, parse_moment
from gridweb_client.front import DEFAULTS, LARGEST_FILE
from gridweb_client.shapes import SUBMITTERS_VARIABLES

Fields = dict[str, Any]
# As in Grid Engine, a DRMAA job is a program that runs without a shell, and is never left to wait for ever.
USUAL: Fields = {"use_shell": False, "error_state": False, "verify": "error"}
CHOICES = {"drmaa_js_state": (ACTIVE, HELD), "drmaa_join_files": ("n", "y"), "drmaa_block_email": ("0", "1")}


def _directory(text: str) -> str:
    if WORKDIR in text or HOME in text[1:]:
        raise ValueError(f"only {HOME} may begin a path, and {WORKDIR} that of a file")
    return text.replace(HOME, "$HOME").replace(INDEX, "$TASK_ID")


def _file(text: str) -> str:
    """The host is that of a file to be transferred. Without a transfer, the standard has it mean nothing."""
    host, colon, path = text.partition(":")
    if not (colon and path) or "/" in host:
        raise ValueError("it must be [host]:path")
    return ":" + _directory(f".{path.removeprefix(WORKDIR)}" if path.startswith(WORKDIR) else path)


READERS: dict[str, Callable[[str], Fields]] = {
    "drmaa_js_state": lambda text: {"hold": text == HELD},
    "drmaa_wd": lambda text: {"workdir": _directory(text)},
    "drmaa_block_email": lambda text: {"mail_when": ""} if text == "1" else {},
    "drmaa_start_time": lambda text: {"start_after": parse_moment(text, time.time())},
    "drmaa_job_name": lambda text: {"name": text},
    "drmaa_input_path": lambda text: {"stdin": _file(text)},
    "drmaa_output_path": lambda text: {"stdout": _file(text)},
    "drmaa_error_path": lambda text: {"stderr": _file(text)},
    "drmaa_join_files": lambda text: {"merge": text == "y"},
    "drmaa_wct_hlimit": lambda text: {"resources": {"h_rt": parse_length(text)}},
    "drmaa_wct_slimit": lambda text: {"resources": {"s_rt": parse_length(text)}},
}


class Template:
    def __init__(self) -> None:
        self._scalars: dict[str, str] = {}
        self._vectors: dict[str, list[str]] = {}

    def get(self, name: str) -> str:
        return self._scalars.get(_known(name, SCALARS), CHOICES.get(name, [""])[0])

    def set(self, name: str, text: str) -> None:
        """An empty text takes the attribute back."""
        _known(name, SCALARS)
        if name in CHOICES and text not in CHOICES[name]:
            raise DrmaaError(Errno.INVALID_ATTRIBUTE_VALUE, f"{name} must be {' or '.join(CHOICES[name])}")
        try:
            # Python's drmaa package turns a number into an empty text. The limit must not vanish unnoticed.
            if name in READERS and (text or name.startswith("drmaa_wct_")):
                READERS[name](text)
        except ValueError as error:
            raise DrmaaError(Errno.INVALID_ATTRIBUTE_FORMAT, f'{name} cannot be "{text[:200]}": {error}') from None
        self._scalars[name] = text

    def get_vector(self, name: str) -> list[str]:
        return self._vectors.get(_known(name, VECTORS), [])

    def set_vector(self, name: str, texts: list[str]) -> None:
        if _known(name, VECTORS) == "drmaa_v_env" and not all(text.find("=") > 0 for text in texts):
            raise DrmaaError(Errno.INVALID_ATTRIBUTE_FORMAT, f"each entry of {name} must be name=value")
        self._vectors[name] = texts

    def job(self, client: Client, env: Mapping[str, str], tasks: str | None) -> Fields:
        """The later win: request files, the category, a script's lines, the native specification, the attributes."""
        if not (command := self.get("drmaa_remote_command")):
            raise DrmaaError(Errno.DENIED_BY_DRM, "drmaa_remote_command is not set")
        for name in "drmaa_wd", "drmaa_input_path", "drmaa_output_path", "drmaa_error_path":
            if INDEX in self.get(name) and not tasks:
                raise DrmaaError(Errno.DENIED_BY_DRM, f"{name} may hold {INDEX} only in a bulk job")
        job = self._by_options(client, command, env)
        if "tasks" in job and not tasks:
            raise DrmaaError(Errno.DENIED_BY_DRM, "-t has no place in DRMAA: use drmaa_run_bulk_jobs")
        for name, text in self._scalars.items():
            for field, value in READERS[name](text).items() if name in READERS and text else ():
                job[field] = job.get(field, {}) | value if isinstance(value, dict) else value
        job["env"] = job.get("env", {}) | dict(text.split("=", 1) for text in self.get_vector("drmaa_v_env"))
        job["mail_to"] = self.get_vector("drmaa_v_email") or job.get("mail_to", [])
        submitter = {name: env[name] for name in SUBMITTERS_VARIABLES if name in env}
        submitter |= {"WORKDIR": os.getcwd(), "HOST": os.uname().nodename}
        return job | {"args": self.get_vector("drmaa_v_argv"), "tasks": tasks, "submit_env": submitter}

    def _by_options(self, client: Client, command: str, env: Mapping[str, str]) -> Fields:
        paths = dict.fromkeys(os.path.realpath(os.path.join(place, DEFAULTS["qsub"])) for place in (_home(), "."))
        defaults = [_read(path) for path in paths if os.path.isfile(path)]
        if category := self.get("drmaa_job_category"):
            defaults.append(_category(category))
        asked = {"defaults": defaults, "options": self.get("drmaa_native_specification")}

        def options(script: str = "") -> Any:
            given = asked | {"script": script, "directory": os.getcwd(), "env": env}
            return client.request("POST", "jobs/from-options", given, repeatable=True)

        if (answer := options())["binary"] is not False:
            return USUAL | {"command": command, **answer["fields"]}
        script = _read(command)
        return USUAL | {"use_shell": True, "script": script, "script_name": command, **options(script)["fields"]}


def _known(name: str, names: Sequence[str]) -> str:
    if name in UNSUPPORTED:
        raise DrmaaError(Errno.INVALID_ARGUMENT, f"{name} is not supported: {UNSUPPORTED[name]}")
    if name not in names:
        raise DrmaaError(Errno.INVALID_ARGUMENT, f"there is no {'vector ' * (names is VECTORS)}attribute {name[:200]}")
    return name


def _home() -> str:
    return os.path.expanduser("~")


def _category(name: str) -> str:
    path = os.path.join(_home(), ".qtask")
    for line in _read(path).splitlines() if os.path.isfile(path) else ():
        if line.split()[:1] == [name]:
            return line.strip().removeprefix(name)
    raise DrmaaError(Errno.DENIED_BY_DRM, f'drmaa_job_category: no line of {path} begins with "{name[:200]}"')


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise DrmaaError(Errno.DENIED_BY_DRM, f"cannot read {path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise DrmaaError(Errno.DENIED_BY_DRM, f"{path} is larger than {LARGEST_FILE >> 20} MiB")
    return content.decode("utf-8-sig", "surrogateescape")

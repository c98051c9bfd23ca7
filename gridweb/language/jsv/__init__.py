"""What a job submission verifier (JSV) is told about a job, and what its answer makes of that job."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Literal, NamedTuple

from msgspec.structs import replace

from gridweb.language.errors import Denied, Invalid, Unavailable
from gridweb.language.jsv.parameters import parameters_of, with_parameters
from gridweb.language.spec import JobSpec
from gridweb.language.validation import NOT_TEXT, checked

# Line breaks are escaped, so that a submitter's text cannot pose as a line of the protocol.
ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\a": r"\a", "\b": r"\b", "\v": r"\v"}
ESCAPE = str.maketrans(ESCAPES)
ESCAPED = re.compile("|".join(map(re.escape, ESCAPES.values())))
UNESCAPES = {escaped: character for character, escaped in ESCAPES.items()}
RESULT = re.compile(r"RESULT +(?:STATE +)?(ACCEPT|CORRECT|REJECT|REJECT_WAIT)(?: +(.*))?", re.DOTALL)
REJECTED = "JSV rejected job"


class Failed(Unavailable):
    """The verifier gave no usable answer."""

    def __init__(self, path: str, what: str) -> None:
        super().__init__(f'JSV "{path}" {what}')


class Submitter(NamedTuple):
    user: str
    group: str
    host: str
    zone: tzinfo | None = None


class Question:
    """One job, put to one verifier."""

    def __init__(self, spec: JobSpec, submitter: Submitter, side: Literal["client", "server"], job: int = 0) -> None:
        # A verifier may mend a bad name, so only the rest is checked first.
        self._spec = replace(spec, name=checked(replace(spec, name=None)).name if spec.name is None else spec.name)
        self._zone = submitter.zone
        self._fixed = {"VERSION": "1.0", "CONTEXT": side, "CLIENT": "qsub" if side == "client" else "qmaster"}
        self._fixed |= {"USER": submitter.user, "GROUP": submitter.group} | ({"JOB_ID": str(job)} if job else {})
        spelled = replace(self._spec, mail_to=spec.mail_to or [f"{submitter.user}@{submitter.host}"])
        told = self._fixed | parameters_of(spelled, self._zone, with_account=side == "server")
        self._told = {name: _escaped(value) for name, value in told.items()}
        self.parameters = [f"PARAM {name} {value}" for name, value in self._told.items()]
        self.variables = [_escaped(f"ENV ADD {name} {value}") for name, value in spec.env.items()]

    def answered(self, path: str, lines: Sequence[str]) -> JobSpec:
        """As in Grid Engine, changes count with ACCEPT as they do with CORRECT."""
        result = RESULT.fullmatch(lines[-1] if lines else "")
        if not result:
            raise Failed(path, f"gave no result that is known: {''.join(lines[-1:])[:200]!a}")
        if result[1].startswith("REJECT"):
            raise (Denied if result[1] == "REJECT" else Unavailable)(result[2] or REJECTED)
        try:
            spec = with_parameters(self._spec, self._told, self._changes(lines), self._zone)
        except Invalid as error:
            raise Failed(path, error.message) from None
        return replace(spec, env=_changed_variables(path, spec.env, lines))

    def _changes(self, lines: Sequence[str]) -> dict[str, str]:
        said = dict(_split(rest) for rest in _commands("PARAM", lines))
        changes = {name: value for name, value in said.items() if value != self._told.get(name, "")}
        for name in changes.keys() & self._fixed.keys():
            raise Invalid(f'tries to modify the read-only parameter "{name}"')
        return changes


def locate(url: str) -> tuple[str, str | None]:
    """The path and the user of `[script:][user@]path`."""
    place = url.removeprefix("script:")
    user, at, path = place.partition("@")
    return (path, user) if at and "/" not in user else (place, None)


def messages(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The level and the text of each LOG line."""
    return map(_split, _commands("LOG", lines))


def _changed_variables(path: str, before: Mapping[str, str], lines: Sequence[str]) -> dict[str, str]:
    variables = dict(before)
    for action, rest in map(_split, _commands("ENV", lines)):
        name, value = _split(rest)
        if action == "DEL":
            variables.pop(name, None)
        elif action not in ("ADD", "MOD"):
            raise Failed(path, f"broke the protocol with ENV {action[:80]!a}")
        elif name not in variables or value != variables[name].translate(ESCAPE):
            variables[name] = ESCAPED.sub(lambda escaped: UNESCAPES[escaped[0]], value)
    return variables


def _commands(wanted: str, lines: Sequence[str]) -> Iterator[str]:
    return (rest for command, rest in map(_split, lines) if command == wanted)


def _split(text: str) -> tuple[str, str]:
    word, _, rest = text.lstrip(" ").partition(" ")
    return word, rest


def _escaped(text: str) -> str:
    if NOT_TEXT.search(text):
        raise Invalid(f"{text[:80]!a} has a NUL or half of a surrogate pair")
    return text.translate(ESCAPE)

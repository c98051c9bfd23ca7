"""-binding: `[set|env|pe] linear[:N[:S,C]]`, `striding:N:STEP[:S,C]` or `explicit:S,C[:S,C...]`."""

import re
from typing import Literal

from gridweb.language.errors import Invalid
from gridweb_agent.wire import Binding

INSTANCES: tuple[Literal["set", "env", "pe"], ...] = "set", "env", "pe"
SLOTS = 2**31 - 1  # how Grid Engine writes that amount as a number
MAX_CORES = 4096
NUMBER = re.compile(r"[0-9]{1,9}")
CORE = re.compile(r"([0-9]{1,9}),([0-9]{1,9})")


def parse_binding(text: str) -> Binding:
    words = text.split()
    instance = next((name for name in INSTANCES if [name] == words[:1]), INSTANCES[0])
    words = words[1:] if [instance] == words[:1] else words
    strategy, *fields = words[0].split(":") if len(words) == 1 else [""]
    match strategy.removesuffix("_automatic"), fields:
        case "linear", [] | [""]:
            return Binding(instance, "linear")
        case "linear", [count, *first] if len(first) < 2:
            amount = None if count in ("slots", str(SLOTS)) else _amount(count, "linear")
            return Binding(instance, "linear", amount, cores=_cores(first, "linear"))
        case "striding", [count, step, *first] if len(first) < 2 and NUMBER.fullmatch(step):
            amount = _amount(count, "striding")
            return Binding(instance, "striding", amount, int(step), _cores(first, "striding"))
        case "explicit", [] | [""]:
            raise _invalid("No <socket,core> pair given!")
        case "explicit", _:
            return Binding(instance, "explicit", cores=_cores(fields, "explicit"))
        case "linear" | "striding" as name, _:
            raise _invalid(f"couldn't parse amount ({name})")
    raise _invalid("couldn't parse binding parameter (no strategy found)")


def binding_text(text: str) -> str:
    """In full, as qstat shows it."""
    binding = parse_binding(text)
    count = binding.count or "slots"
    numbers = {"linear": f":{count}", "striding": f":{count}:{binding.step}", "explicit": ""}
    cores = "".join(f":{socket},{core}" for socket, core in binding.cores)
    return f"{binding.instance} {binding.strategy}{numbers[binding.strategy]}{cores}"


def _amount(text: str, strategy: str) -> int:
    if not NUMBER.fullmatch(text) or not int(text):
        raise _invalid(f"couldn't parse amount ({strategy})")
    return int(text)


def _cores(pairs: list[str], strategy: str) -> list[tuple[int, int]]:
    if len(pairs) > MAX_CORES:
        raise _invalid(f"more than {MAX_CORES} <socket,core> pairs")
    cores = [(int(found[1]), int(found[2])) for pair in pairs if (found := CORE.fullmatch(pair))]
    if len(cores) < len(pairs):
        raise _invalid(f"couldn't parse core number ({strategy})")
    if len(set(cores)) < len(cores):
        raise _invalid("<socket,core> pairs are not unique!")
    return cores


def _invalid(why: str) -> Invalid:
    return Invalid(f"-binding option contains errors: {why}", "binding")

"""A job as a verifier's parameters, and back. Most are written and read as the qsub option of the same name."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from msgspec.structs import replace

from gridweb.language.binding import MAX_CORES, SLOTS, binding_text, parse_binding
from gridweb.language.errors import Invalid
from gridweb.language.option_sources import Setting, gather
from gridweb.language.option_values import parse_integer
from gridweb.language.option_writing import PLAIN_JOB, WRITERS
from gridweb.language.options import Surroundings
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec, Parallel
from gridweb.language.typed import convert
from gridweb.language.validation import OPEN_END, parse_slots

Parameters = Mapping[str, str]
Zone = tzinfo | None

MAX_ARGUMENTS = 2**19
# What Gridweb lacks, with the value that asks for nothing.
HARMLESS = {"pty": "n"}


class Translation(NamedTuple):
    field: str
    names: str  # a regular expression for its parameters
    write: Callable[[Any, Zone], Parameters]  # from the field's value, if that is not the default
    read: Callable[[Parameters, Zone], object]  # from those of its parameters that have a value; at least one


def _as_option(flag: str, field: str, arguments: list[str], zone: Zone) -> object:
    surroundings = Surroundings(None, zone, dict, str)
    return gather([[Setting(flag, arguments, field.startswith("soft_"))]], surroundings).fields[field]


def _option(name: str, field: str, write: Callable[[Any], str] | None = None) -> Translation:
    flag, arguments = WRITERS[field]
    return Translation(
        field,
        name,
        lambda value, _: {name: write(value) if write else arguments(value)[0]},
        lambda given, zone: _as_option(flag, field, [given[name]], zone),
    )


def _switch(name: str, field: str, on: str = "y") -> Translation:
    def read(given: Parameters, _: Zone) -> bool:
        if given[name].lower() not in (on, "y", "yes", "n", "no"):
            raise Invalid(f"give {on} or n")
        return not given[name].lower().startswith("n")

    return Translation(field, name, lambda value, _: {name: on if value else "n"}, read)


def _entries(value: Mapping[str, object] | list[str]) -> str:
    """One entry must not pass for two, or a verifier would see a request that the job does not make."""
    pairs = value.items() if isinstance(value, Mapping) else ()
    entries = [f"{name}={str(each).upper() if isinstance(each, bool) else each}" for name, each in pairs] or [*value]
    for entry in entries:
        if re.search(r"[,\s]", entry):
            raise Invalid(f"{entry[:80]!a} has a comma or a blank, so that a JSV would take it for two requests")
    return ",".join(entries)


def _context(context: Mapping[str, str]) -> str:
    return ",".join(WRITERS["context"][1]({name: value})[0] if value else name for name, value in context.items())


def _write_arguments(arguments: list[str], _: Zone) -> Parameters:
    return {"CMDARGS": str(len(arguments))} | {f"CMDARG{index}": each for index, each in enumerate(arguments)}


def _moment(name: str, field: str) -> Translation:
    return Translation(
        field,
        name,
        lambda moment, zone: {name: f"{datetime.fromtimestamp(moment, zone):%Y%m%d%H%M.%S}"},
        lambda given, zone: _as_option(f"-{name}", field, [given[name]], zone),
    )


def _read_occasions(given: Parameters, zone: Zone) -> object:
    return _as_option("-c", "checkpoint_when", [given["c_occasion"]], zone) if given["c_occasion"].isalpha() else None


def _write_parallel(parallel: Parallel, _: Zone) -> Parameters:
    lows, highs = zip(*parse_slots(str(parallel.slots)), strict=True)
    return {"pe_name": parallel.name, "pe_min": str(min(lows)), "pe_max": str(max(highs))}


def _read_parallel(given: Parameters, zone: Zone) -> object:
    if "pe_name" not in given:
        return None
    low = parse_integer(given.get("pe_min", "1"), 1, OPEN_END)
    high = parse_integer(given.get("pe_max", str(low)), 1, OPEN_END)
    return _as_option("-pe", "parallel", [given["pe_name"], str(low) if low == high else f"{low}-{high}"], zone)


def _write_tasks(tasks: str, _: Zone) -> Parameters:
    """A list of ranges is told as one range that covers it."""
    ranges = parse_ranges(tasks)
    first, last = min(each.start for each in ranges), max(each.stop for each in ranges) - 1
    return {"t_min": str(first), "t_max": str(last), "t_step": str(ranges[0].step if len(ranges) == 1 else 1)}


def _read_tasks(given: Parameters, _: Zone) -> str:
    first = given.get("t_min", "1")
    tasks = f"{first}-{given.get('t_max', first)}:{given.get('t_step', '1')}"
    parse_ranges(tasks)
    return tasks


def _write_binding(text: str, _: Zone) -> Parameters:
    binding = parse_binding(text)
    told: dict[str, object] = {"strategy": binding.strategy, "type": binding.instance}
    if binding.strategy == "explicit":
        told["exp_n"] = len(binding.cores)
        for index, (socket, core) in enumerate(binding.cores):
            told |= {f"exp_socket{index}": socket, f"exp_core{index}": core}
    else:
        told["amount"] = binding.count or SLOTS
        for socket, core in binding.cores:
            told |= {"socket": socket, "core": core}
        if binding.strategy == "striding":
            told["step"] = binding.step
    return {f"binding_{name}": str(value) for name, value in told.items()}


def _read_binding(given: Parameters, _: Zone) -> str | None:
    told = {name.removeprefix("binding_"): value for name, value in given.items()}
    strategy, automatic, _rest = told.get("strategy", "no_job_binding").partition("_automatic")
    if strategy == "no_job_binding":
        return None
    if strategy == "explicit":
        count = parse_integer(told.get("exp_n", ""), 1, MAX_CORES)
        parts = [f"{told.get(f'exp_socket{index}', '')},{told.get(f'exp_core{index}', '')}" for index in range(count)]
    else:
        parts = [told.get("amount", "1"), *[told.get("step", "1")] * (strategy == "striding")]
        if not automatic and told.get("socket", "-1") != "-1":
            parts.append(f"{told['socket']},{told.get('core', '0')}")
    return binding_text(f"{told.get('type', 'set')} {':'.join([strategy, *parts])}")


# In the order in which Grid Engine sends them.
TRANSLATIONS = (
    _moment("a", "start_after"),
    _option("ac", "context", _context),
    _option("ar", "advance_reservation"),
    _option("A", "account"),
    _option("c_interval", "checkpoint_interval"),
    Translation("checkpoint_when", "c_occasion", lambda when, _: {"c_occasion": when}, _read_occasions),
    _option("ckpt", "checkpoint"),
    _option("cwd", "workdir"),
    _moment("dl", "deadline"),
    _option("e", "stderr"),
    _option("hold_jid", "after"),
    _option("hold_jid_ad", "after_tasks"),
    _option("hold_jid_fail", "after_failure"),
    _option("hold_jid_ok", "after_success"),
    _switch("h", "hold", "u"),
    _option("i", "stdin"),
    _option("j", "merge"),
    _option("js", "job_share"),
    _option("l_hard", "resources", _entries),
    _option("l_soft", "soft_resources", _entries),
    _option("m", "mail_when"),
    _option("M", "mail_to"),
    _option("masterq", "master_queues", _entries),
    _switch("notify", "notify"),
    _option("N", "name"),
    _option("o", "stdout"),
    _option("p", "priority"),
    _option("P", "project"),
    _option("tc", "max_running"),
    Translation(
        "binding",
        "binding_(strategy|type|amount|socket|core|step|exp_n|exp_socket[0-9]+|exp_core[0-9]+)",
        _write_binding,
        _read_binding,
    ),
    Translation("parallel", "pe_(name|min|max)", _write_parallel, _read_parallel),
    _option("q_hard", "queues", _entries),
    _option("q_soft", "soft_queues", _entries),
    _option("R", "reserve"),
    _option("r", "rerun"),
    _switch("shell", "use_shell"),
    _option("S", "interpreter"),
    Translation("tasks", "t_(min|max|step)", _write_tasks, _read_tasks),
    _option("w", "verify"),
)
ARGUMENTS = re.compile("CMDARG(?:S|([0-9]{1,5}))")


def parameters_of(spec: JobSpec, zone: Zone, with_account: bool) -> dict[str, str]:
    """Only what the job asks for; the default account too, if `with_account`."""
    told = {"CMDNAME": spec.command or spec.script_name, **_write_arguments(spec.args, zone)}
    for translation in TRANSLATIONS:
        told |= _written(translation, spec, zone)
        if translation.field == "account":
            told |= ({"A": spec.account} if with_account else {}) | ({"b": "y"} if spec.command else {})
    return told


def with_parameters(spec: JobSpec, told: Parameters, changes: Parameters, zone: Zone) -> JobSpec:
    """An empty value deletes a parameter. A field whose parameters are unchanged stays exactly as it was."""
    now = {name: value for name, value in {**told, **changes}.items() if value}
    fields: dict[str, object] = {}
    for name, value in changes.items():
        translation = next((each for each in TRANSLATIONS if re.fullmatch(each.names, name)), None)
        try:
            if translation:
                if translation.field not in fields:
                    fields[translation.field] = _read(translation, now, zone)
            elif ARGUMENTS.fullmatch(name):
                if "args" not in fields:
                    fields["args"] = _read_arguments(spec.args, changes)
            else:
                fields |= _command_fields(spec, name, value)
        except Invalid as error:
            raise Invalid(f"cannot set the parameter {name[:80]!a} to {value[:200]!a}: {error.message}") from None
    return replace(spec, **fields)


def changed_parameters(before: JobSpec, after: JobSpec, field: str) -> Iterator[str]:
    """The names by which jsv_allowed_mod knows a change of this field."""
    translation = next((each for each in TRANSLATIONS if each.field == field), None)
    if not translation:
        yield {"args": "CMDARGS", "env": "v"}.get(field, field)
        return
    old, new = _written(translation, before, None), _written(translation, after, None)
    yield from [name for name in {**old, **new} if old.get(name) != new.get(name)] or new


def _written(translation: Translation, spec: JobSpec, zone: Zone) -> Parameters:
    value = getattr(spec, translation.field)
    return {} if value == getattr(PLAIN_JOB, translation.field) else translation.write(value, zone)


def _read(translation: Translation, now: Parameters, zone: Zone) -> object:
    given = {name: value for name, value in now.items() if re.fullmatch(translation.names, name)}
    fields = {translation.field: translation.read(given, zone)} if given else {}
    return getattr(convert(fields, JobSpec), translation.field)


def _command_fields(spec: JobSpec, name: str, value: str) -> dict[str, object]:
    if name == "CMDNAME":
        return {"command" if spec.command else "script_name": value}
    if name == "b":
        if value.startswith("y") != bool(spec.command):
            raise Invalid("a script cannot become a command, nor a command a script")
    elif value not in ("", HARMLESS.get(name)):
        raise Invalid("Gridweb does not support it")
    return {}


def _read_arguments(before: list[str], changes: Parameters) -> list[str]:
    """Setting an argument past the last one adds it."""
    given = {
        int(found[1]): value for name, value in changes.items() if (found := ARGUMENTS.fullmatch(name)) and found[1]
    }
    count = parse_integer(changes.get("CMDARGS", str(len(before))) or "0", 0, MAX_ARGUMENTS)
    count = max([count, *(index + 1 for index, value in given.items() if value)])
    values = dict(enumerate(before)) | given
    return [values.get(index, "") for index in range(count)]

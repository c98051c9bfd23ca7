"""A job given as plain data, as REST and the browser send it."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from gridweb.language.errors import Invalid
from gridweb.language.option_sources import Reader, gather
from gridweb.language.options import Request, Surroundings, merge_by_name
from gridweb.language.spec import JobSpec
from gridweb.language.typed import convert

MERGED = "resources", "soft_resources", "env", "context"


def spec_from_fields(fields: object, defaults: str = "") -> JobSpec:
    """The options in `defaults` apply first, then the script's `#$` lines, and the given fields win."""
    given = convert(fields, JobSpec)
    if not defaults and "#$" not in (given.script or ""):
        return given
    try:
        directed = _directed(given, defaults)
    except Invalid as error:
        raise Invalid(f"in the script's #$ lines: {error.message}", "script") from None
    named = _named(given, fields)
    for name in MERGED:
        if name in directed:
            merge_by_name(directed[name], named.pop(name, {}))
    return JobSpec(**directed | named)


def check_defaults(options: str) -> None:
    """They must make sense at every door."""
    _directed(JobSpec(), options)


def changed_spec(spec: JobSpec, fields: object) -> JobSpec:
    """The job with these fields replaced."""
    return replace(spec, **_named(convert(fields, JobSpec), fields))


def read_options(
    defaults: Sequence[str], script: str, options: str, directory: str | None, env: Mapping[str, str]
) -> tuple[dict[str, Any], bool | None]:
    """The fields that qsub would make of these, and what -b says. The first and the last are like request files."""
    reader, surroundings = Reader(_no_file), Surroundings(directory, None, lambda: env, _no_file)
    sources = [*map(reader.file, defaults), reader.script(script, "#$"), reader.file(options)]
    flags = {setting.flag for settings in sources for setting in settings}
    if "-C" in flags:
        raise Invalid("-C works only with qsub")
    request = gather(sources, surroundings)
    _refuse_steering(request)
    if request.export_all:
        request.fields["env"] = {**env, **request.fields.get("env", {})}
    return request.fields, request.binary if "-b" in flags else None


def _named(given: JobSpec, fields: object) -> dict[str, Any]:
    return {name: getattr(given, name) for name in convert(fields, dict[str, object])}


def _directed(given: JobSpec, defaults: str) -> dict[str, Any]:
    """The given directory and variables stand in for qsub's own, so -cwd and -V add nothing to them."""
    surroundings = Surroundings(given.workdir, None, lambda: given.env, _no_file)
    reader = Reader(_no_file)
    request = gather([reader.file(defaults), reader.script(given.script or "", "#$")], surroundings)
    if request.binary:
        raise Invalid("-b y works only with qsub")
    _refuse_steering(request)
    return request.fields


def _refuse_steering(request: Request) -> None:
    for option, asked in {"-sync y": request.sync, "-verify": request.show_only, "-jsv": request.verifiers}.items():
        if asked:
            raise Invalid(f"{option} works only with qsub")


def _no_file(path: str) -> str:
    raise Invalid(f"-@ {path} works only with qsub")

"""A job given as plain data, as REST and the browser send it."""

from typing import Any

from msgspec.structs import replace

from gridweb.language.errors import Invalid
from gridweb.language.option_sources import Reader, gather
from gridweb.language.options import Surroundings, merge_by_name
from gridweb.language.spec import JobSpec
from gridweb.language.typed import convert

MERGED = "resources", "soft_resources", "env", "context"


def spec_from_fields(fields: object) -> JobSpec:
    """The script's `#$` lines apply first, and the given fields win."""
    given = convert(fields, JobSpec)
    if not given.script or "#$" not in given.script:
        return given
    try:
        directed = _directed(given)
    except Invalid as error:
        raise Invalid(f"in the script's #$ lines: {error.message}", "script") from None
    named = _named(given, fields)
    for name in MERGED:
        if name in directed:
            merge_by_name(directed[name], named.pop(name, {}))
    return JobSpec(**directed | named)


def changed_spec(spec: JobSpec, fields: object) -> JobSpec:
    """The job with these fields replaced."""
    return replace(spec, **_named(convert(fields, JobSpec), fields))


def _named(given: JobSpec, fields: object) -> dict[str, Any]:
    return {name: getattr(given, name) for name in convert(fields, dict[str, object])}


def _directed(given: JobSpec) -> dict[str, Any]:
    """The given directory and variables stand in for qsub's own, so -cwd and -V add nothing to them."""
    surroundings = Surroundings(given.workdir, None, lambda: given.env, _no_file)
    request = gather([Reader(_no_file).script(given.script or "", "#$")], surroundings)
    steering = {"-b y": request.binary, "-sync y": request.sync, "-verify": request.show_only}
    for option, asked in (steering | {"-jsv": bool(request.verifiers)}).items():
        if asked:
            raise Invalid(f"{option} works only with qsub")
    return request.fields


def _no_file(path: str) -> str:
    raise Invalid(f"-@ {path} works only with qsub")

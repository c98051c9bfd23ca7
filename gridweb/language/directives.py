"""A job given as plain data, as REST and the browser send it."""

from msgspec.structs import replace

from gridweb.language.spec import JobSpec
from gridweb.language.typed import convert


def spec_from_fields(fields: object) -> JobSpec:
    return convert(fields, JobSpec)


def changed_spec(spec: JobSpec, fields: object) -> JobSpec:
    """The job with these fields replaced."""
    given = convert(fields, JobSpec)
    return replace(spec, **{name: getattr(given, name) for name in convert(fields, dict[str, object])})

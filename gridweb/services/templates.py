"""Jobs that a user has saved to start from. Each is private to its owner."""

import time

import msgspec
from django.db import transaction

from gridweb.accounts.caller import Caller
from gridweb.language.errors import Invalid, LimitReached, NotFound
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.saved.models import JobTemplate
from gridweb_agent.wire import decode, encode

MAX_NAME, MAX_TEMPLATES = 100, 100


class TemplateInfo(msgspec.Struct):
    name: str
    saved_at: float


def list_templates(caller: Caller) -> list[TemplateInfo]:
    own = JobTemplate.objects.filter(owner=caller.name).order_by("name")
    return [TemplateInfo(*row) for row in own.values_list("name", "saved_at")]


def get_template(caller: Caller, name: str) -> JobSpec:
    for template in JobTemplate.objects.filter(owner=caller.name, name=_checked_name(name)):
        return decode(template.spec, JobSpec)
    raise _missing(name)


def save_template(caller: Caller, name: str, spec: JobSpec) -> None:
    """Replaces one of the same name."""
    checked(spec)
    with transaction.atomic():
        own = JobTemplate.objects.filter(owner=caller.name)
        own.filter(name=_checked_name(name)).delete()
        if own.count() >= MAX_TEMPLATES:
            raise LimitReached(f"you have {MAX_TEMPLATES} templates already; delete one first")
        JobTemplate.objects.create(owner=caller.name, name=name, spec=encode(spec).decode(), saved_at=time.time())


def delete_template(caller: Caller, name: str) -> None:
    with transaction.atomic():
        if not JobTemplate.objects.filter(owner=caller.name, name=_checked_name(name)).delete()[0]:
            raise _missing(name)


def _checked_name(name: str) -> str:
    if not (name.strip() and len(name) <= MAX_NAME and name.isprintable()) or "/" in name:
        raise Invalid(f"a template's name is 1 to {MAX_NAME} characters on one line, with no slash", "name")
    return name


def _missing(name: str) -> NotFound:
    return NotFound(f'you have no template "{name}"')

"""Whether each execution host is heard, and its load."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from django.db import transaction

from gridweb import alerts, wake
from gridweb.accounts import credentials
from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.models import HostState
from gridweb.language.errors import Invalid
from gridweb.language.values import parse_value

Load = dict[str, float | str]
GLOBAL = "global"
CHANGES = "hosts"  # the counter

log = logging.getLogger(__name__)


def read_load(text: str, configuration: Configuration) -> Load:
    """Stored as reported and parsed when read, since a sensor's complex may be defined or retyped later."""
    load: Load = {}
    for name, value in msgspec.json.decode(text, type=Load).items():
        attribute = configuration.attributes.get(name)
        with suppress(Invalid):  # a sensor's rubbish counts as no value
            parsed = parse_value(attribute, value) if attribute and isinstance(value, str) else value
            load[attribute.name if attribute else name] = parsed
    return load


def load_values(host: str) -> Load:
    stored = HostState.objects.filter(name=host).values_list("load", flat=True).first()
    return read_load(stored or "{}", current())


def is_heard(host: str) -> bool:
    return bool(sql.select("SELECT 1 FROM dispatch_hoststate WHERE name = %s AND heard", [host]))


def joined() -> set[str]:
    """The hosts that have an agent."""
    return set(HostState.objects.values_list("name", flat=True))


def register(host: str, only_user: str | None) -> None:
    HostState(host, only_user or "", serial=_changed()).save()


def forget(host: str) -> None:
    HostState.objects.filter(name=host).delete()
    credentials.revoke_host(host)
    alerts.clear_alert(_unheard(host))


def hear(host: str, load: Mapping[str, float | str], global_load: Mapping[str, str]) -> None:
    serial, now = _changed(), time.time()
    HostState.objects.filter(name=host).update(load=_text(load), heard_at=now, heard=True, serial=serial)
    alerts.clear_alert(_unheard(host))
    if global_load:
        HostState(GLOBAL, load=_text(load_values(GLOBAL) | dict(global_load)), serial=serial).save()


def mark_unheard(listening_since: float) -> None:
    """Silence counts from the server's start at the earliest: its own downtime is not the hosts' fault."""
    configuration, now = current(), time.time()
    patience = configuration.settings.max_unheard
    quiet = "SELECT name, heard_at FROM dispatch_hoststate WHERE heard AND heard_at < %s"
    for host, heard_at in sql.select(quiet, [now - patience]):
        if now - max(heard_at, listening_since) > max(patience, 2 * configuration.settings_of(host).load_report_time):
            with transaction.atomic():
                if HostState.objects.filter(name=host, heard_at=heard_at).update(heard=False, serial=_changed()):
                    alerts.raise_alert(_unheard(host), f"Host {host} has gone silent, and gets no new jobs.")
                    log.warning("host %s has not been heard for %d s", host, now - heard_at)


def _unheard(host: str) -> str:
    return f"unheard/{host}"


def _text(load: Mapping[str, float | str]) -> str:
    return msgspec.json.encode(load).decode()


def _changed() -> int:
    wake.on_commit(wake.CYCLE, wake.CLUSTER)
    return sql.advance(CHANGES)[0]

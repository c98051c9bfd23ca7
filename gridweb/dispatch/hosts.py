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
from gridweb.dispatch.vigil import vigil
from gridweb.jobs.results import printable
from gridweb.language.errors import Invalid
from gridweb.language.values import parse_value

Load = dict[str, float | str]
GLOBAL = "global"
CHANGES = "hosts"  # the counter
UNHEARD_ALERT = "unheard/"  # and the host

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


def takes_orders(host: str, instance: str) -> bool:
    return bool(
        sql.select("SELECT 1 FROM dispatch_hoststate WHERE name = %s AND heard AND instance = %s", [host, instance])
    )


def joined() -> set[str]:
    """The hosts that have an agent."""
    return set(HostState.objects.values_list("name", flat=True))


def register(host: str, only_user: str | None, instance: str) -> None:
    HostState(host, only_user or "", heard_at=time.time(), instance=instance, serial=_changed()).save()


def forget(host: str) -> None:
    HostState.objects.filter(name=host).delete()
    credentials.revoke_host(host)
    _clear_alerts(host)


def shut_out(host: str) -> None:
    """Its runs are from now on those of a lost host."""
    HostState.objects.filter(name=host).update(heard=False, serial=_changed())


def hear(host: str, load: Mapping[str, float | str], global_load: Mapping[str, str]) -> None:
    serial, now = _changed(), time.time()
    HostState.objects.filter(name=host).update(load=_text(load), heard_at=now, heard=True, serial=serial)
    _clear_alerts(host)
    if global_load:
        HostState(GLOBAL, load=_text(load_values(GLOBAL) | dict(global_load)), serial=serial).save()


def patience(configuration: Configuration, host: str) -> float:
    return max(configuration.settings.max_unheard, 2 * configuration.settings_of(host).load_report_time)


def mark_unheard() -> None:
    if _overdue():
        with transaction.atomic():  # if this had to wait for long, so had the hosts' reports
            for host in _overdue():
                HostState.objects.filter(name=host).update(heard=False, serial=_changed())
                alerts.raise_alert(_unheard(host), f"Host {host} has gone silent, and gets no new jobs.")
                log.warning("host %s has gone silent", host)


def _overdue() -> list[str]:
    configuration, now, since = current(), time.time(), vigil.listening_since()
    quiet = "SELECT name, heard_at FROM dispatch_hoststate WHERE heard AND heard_at < %s"
    found = sql.select(quiet, [now - configuration.settings.max_unheard])
    return [host for host, heard_at in found if now - max(heard_at, since) > patience(configuration, host)]


def complain_of_protocol(host: str, message: str) -> None:
    alerts.raise_alert(_misunderstood(host), message)


def _misunderstood(host: str) -> str:
    return f"protocol/{host}"


def _clear_alerts(host: str) -> None:
    alerts.clear_alert(_unheard(host))
    alerts.clear_alert(_misunderstood(host))


def _unheard(host: str) -> str:
    return UNHEARD_ALERT + host


def _text(load: Mapping[str, float | str]) -> str:
    """A sensor may print bytes that are not UTF-8."""
    clean = {printable(name): printable(value) if isinstance(value, str) else value for name, value in load.items()}
    return msgspec.json.encode(clean).decode()


def _changed() -> int:
    wake.on_commit(wake.CYCLE, wake.CLUSTER)
    return sql.advance(CHANGES)[0]

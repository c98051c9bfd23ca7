"""Figures for Prometheus. They are read from the database at each scrape, so all servers give the same."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from django.conf import settings
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from gridweb.alerts.models import Alert
from gridweb.database import sql
from gridweb.dispatch import monitor
from gridweb.dispatch.mirror import with_lines
from gridweb.services import health, queues, usage
from gridweb.services.targets import UNFINISHED_STATES


def exposition() -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(Figures())
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class Figures(Collector):
    def collect(self) -> list[Metric]:
        return [*_jobs(), *_places(), *_server()]


def _jobs() -> Iterator[Metric]:
    states = dict.fromkeys(("waiting", "held", "error", "running"), 0)
    states.update(sql.select(f"SELECT state, count(*) FROM jobs_job WHERE {UNFINISHED_STATES} GROUP BY state"))
    yield _by("state", "jobs", "Unfinished jobs. An array is one, and is running if any task is.", states)
    with with_lines() as mirror:
        oldest = min((top.span.first[0] for top, _ in mirror.lines.tops()), default=None)
    age = time.time() - oldest if oldest else 0
    yield _one("oldest_waiting_job_age_seconds", "Since the oldest job that needs only room was submitted.", age)
    past = usage.use_by("queue", usage.UseFilter())
    for name, field, text in (
        ("runs", "runs", "Finished runs."),
        ("failed_runs", "failed", "Finished runs that failed."),
        ("slot_seconds", "slot_time", "Slots times wallclock, of finished runs."),
        ("cpu_seconds", "cpu", "Processor time of finished runs."),
    ):
        yield _by("queue", name, text, {use.of: getattr(use, field) for use in past}, CounterMetricFamily)


def _places() -> Iterator[Metric]:
    slots, used, closed = Counter[str](), Counter[str](), Counter[str]()
    for instance in queues.queue_instances():
        slots[instance.queue] += instance.slots
        used[instance.queue] += instance.used
        closed[instance.queue] += bool(instance.letters)
    yield _by("queue", "slots", "Configured slots.", slots)
    yield _by("queue", "used_slots", "Slots that runs hold.", used)
    yield _by("queue", "closed_queue_instances", "Those that are in any state, and so take no jobs.", closed)
    heard = [host.heard for host in queues.execution_hosts()]
    yield _by("state", "hosts", "Execution hosts.", {"heard": sum(heard), "unheard": len(heard) - sum(heard)})


def _server() -> Iterator[Metric]:
    yield _one("scheduling", "1 while cycles and timers run, on any server.", health.is_scheduling())
    phases = {phase: spent / 1000 for cycle in monitor.recent()[:1] for phase, spent in cycle.milliseconds.items()}
    yield _by("phase", "last_cycle_seconds", "The last cycle that had jobs to consider.", phases)
    yield _one("alerts", "Open alerts.", Alert.objects.filter(dismissed=False).count())
    yield _one("data_free_bytes", "Room for this server's data directory.", shutil.disk_usage(settings.DATA).free)


def _one(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"gridweb_{name}", text, value)


def _by(
    label: str,
    name: str,
    text: str,
    values: Mapping[str, float],
    kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
) -> Metric:
    family = kind(f"gridweb_{name}", text, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family

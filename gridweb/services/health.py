"""Whether this server can do its work. Anyone may ask, so it tells nothing else."""

import shutil
import sqlite3
import time
from typing import Literal

import msgspec
from django.conf import settings
from django.db import Error

from gridweb.cluster.current import current
from gridweb.database.board import board
from gridweb.dispatch.runner import runner

Part = Literal["database", "disk", "scheduler"]
PATIENCE_SECONDS = 60
LEAST_FREE_BYTES = 16 * 2**20


class Life(msgspec.Struct):
    """As the scheduling process's timers last told."""

    at: float
    cycle_at: float


class Health(msgspec.Struct):
    status: Literal["ok", "failing"]
    failing: list[Part]


_lives = board("life", str, Life)
_started = time.time()


def show_life() -> None:
    _lives.put("scheduler", Life(time.time(), runner.last_success or _started))


def scheduler_life() -> Life:
    return _lives.get("scheduler") or Life(_started, _started)


def is_scheduling() -> bool:
    life, limit = scheduler_life(), time.time() - PATIENCE_SECONDS
    return life.at > limit and life.cycle_at > limit - current().settings.schedule_interval


def check(with_scheduler: bool = True) -> Health:
    failing: list[Part] = []
    try:
        current()
        if with_scheduler and not is_scheduling():
            failing.append("scheduler")
    except (Error, sqlite3.Error):  # the hot statements bypass Django
        failing.append("database")
    if not settings.DATABASE_URL and shutil.disk_usage(settings.DATA).free < LEAST_FREE_BYTES:
        failing.append("disk")
    return Health("failing" if failing else "ok", failing)

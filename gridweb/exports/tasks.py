"""Writes each export when its flush time has come. One that fails stays behind, and catches up at a later flush."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from celery import shared_task
from django.conf import settings as site
from django.db import connection

from gridweb.alerts import clear_alert, raise_alert
from gridweb.cluster.current import current
from gridweb.database.fence import lease
from gridweb.exports import accounting
from gridweb.exports.appending import append
from gridweb.exports.models import Cursor
from gridweb.exports.reporting import Report
from gridweb.jobs.rows import event_batch_end, last_event
from gridweb.language.reporting import Reporting

BATCH = 1000  # events in one write, whose records are all in memory at once
STUCK_SECONDS = 120

Lines = Callable[[int, int], Iterable[str]]  # for the events after the first, up to the second

log = logging.getLogger(__name__)


class Export:
    """Written on a thread of its own, so that a file system that hangs holds up no other timer."""

    def __init__(self, switch: str, file_name: str, heading: str, source: Callable[[Reporting], Lines]) -> None:
        self.switch, self.file_name, self._heading, self._source = switch, file_name, heading.encode(), source
        self._alert = f"export/{switch}"
        self._thread: threading.Thread | None = None
        self._last_step = -math.inf
        self._going: tuple[tuple[Reporting, int], Lines] | None = None  # the settings and the event it has reached

    def tick(self, settings: Reporting) -> None:
        waited = time.monotonic() - self._last_step
        own = settings.accounting_flush_time if self.switch != "reporting" else None
        if not getattr(settings, self.switch):
            clear_alert(self._alert)
        elif self._thread and self._thread.is_alive():
            if waited > STUCK_SECONDS:
                self._complain(settings, "its file system does not answer")
        elif waited >= (settings.flush_time if own is None else own):
            self._last_step = time.monotonic()
            self._thread = threading.Thread(target=self._flush_and_leave, args=[settings], name="export", daemon=True)
            self._thread.start()

    def flush(self, settings: Reporting) -> None:
        """Write all that has happened until now."""
        newest = last_event()
        cursor = Cursor.objects.filter(name=self.switch).first() or Cursor(self.switch)
        try:
            while self._write_batch(settings, cursor, min(newest, event_batch_end(cursor.event, BATCH))) < newest:
                time.sleep(min(time.monotonic() - self._last_step, 1))  # catching up leaves the server half its time
        except OSError as error:
            self._complain(settings, error.strerror or str(error))
        else:
            clear_alert(self._alert)

    def _write_batch(self, settings: Reporting, cursor: Cursor, last: int) -> int:
        self._last_step = time.monotonic()
        going, self._going = self._going, None
        lines = going[1] if going and going[0] == (settings, cursor.event) else self._source(settings)
        text = "".join(f"{line}\n" for line in lines(cursor.event, last))
        append(cursor, self._path(settings), self._heading, text.encode(errors="surrogateescape"), last)
        self._going = (settings, last), lines
        return last

    def _flush_and_leave(self, settings: Reporting) -> None:
        try:
            lease.act(lambda: self.flush(settings))
        except Exception:
            log.exception("%s was not written", self._path(settings))
            self._complain(settings, "the server's log has the details")
        finally:
            connection.close()

    def _complain(self, settings: Reporting, cause: str) -> None:
        raise_alert(self._alert, f"{self._path(settings)} cannot be written: {cause}. It will catch up once it can.")

    def _path(self, settings: Reporting) -> Path:
        return Path(site.DATA, settings.directory, self.file_name)


EXPORTS = (
    Export("accounting", "accounting", accounting.HEADING, lambda _: accounting.classic_lines),
    Export("reporting", "reporting", "", lambda settings: Report(settings).lines),
    Export("json", "accounting.jsonl", "", lambda _: accounting.json_lines),
)


def written_up_to(settings: Reporting) -> list[int]:
    """The last event in each export that is switched on."""
    cursors = dict(Cursor.objects.values_list("name", "event"))
    return [cursors.get(export.switch, 0) for export in EXPORTS if getattr(settings, export.switch)]


def file_names(settings: Reporting) -> list[Path]:
    """Absolute, or within the data directory."""
    return [Path(settings.directory, export.file_name) for export in EXPORTS]


@shared_task
def write_exports() -> None:
    for export in EXPORTS:
        export.tick(current().settings.reporting)

"""An import: first a look at what it would do, then all of it in one transaction."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from django.db import transaction

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.language.accounting import parse_record
from gridweb.language.configuration.layout import Files
from gridweb.moving import history
from gridweb.moving.line_files import LineFile
from gridweb.services.configuration_files import Applied, ConfigurationFiles, take_over
from gridweb.services.permissions import require_manager


class Import:
    """Making one changes nothing. `applied`, `tally` and `next_job` tell what it would do, and later what it did."""

    def __init__(self, caller: Caller, files: Files | None, accounting: Sequence[Path], last_job: int) -> None:
        require_manager(caller)
        self._caller, self._files = caller, files
        self.applied: Applied | None = None
        configuration, self.tally = self._configure(dry_run=True), history.Tally()
        self._lengths: dict[LineFile, int] = {}  # a live file grows meanwhile
        for file in map(LineFile, accounting):
            before = self.tally.new + self.tally.known
            history.Importer(configuration, self.tally, storing=False).read(file.records(parse_record, "Reading"))
            self._lengths[file] = self.tally.new + self.tally.known - before
        self.notes = [note for file in self._lengths for note in file.notes()]
        self._last_job, self._last_given = max(last_job, self.tally.last_job), sql.counters().get(history.JOBS, 0)
        self.next_job = max(self._last_job, self._last_given) + len(self.tally.renumbered) + 1

    @property
    def changes_anything(self) -> bool:
        return bool(self.tally.new or (self.applied and self.applied.differences) or self._last_job > self._last_given)

    @transaction.atomic
    def carry_out(self) -> None:
        configuration, self.tally = self._configure(dry_run=False), history.Tally()
        history.reserve_ids(self._last_job)
        for file, length in self._lengths.items():
            records = file.records(parse_record, "Importing")
            history.Importer(configuration, self.tally, storing=True).read(islice(records, length))
            next(records, None)  # which completes the progress bar
        self.next_job = history.reserve_ids(self._last_job)

    def _configure(self, dry_run: bool) -> Configuration:
        if self._files is None:
            return current()
        given = ConfigurationFiles(self._files, self.applied.stamp if self.applied else None)
        self.applied, configuration = take_over(self._caller, given, dry_run=dry_run)
        return configuration

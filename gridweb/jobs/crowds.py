"""Reads many unfinished jobs at once, as one row for all that are alike.

Row by row, each job would have its own copy of the values that they share, and at each row another thread could take
the interpreter for half a millisecond.
"""

from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Any

from msgspec.json import decode

from gridweb.database import sql
from gridweb.database.dialect import json_list_of
from gridweb.jobs.rows import JobRow

FRACTIONS = 2**22  # of a second, which are all that a time has; SQLite's JSON would round one to 15 digits
SHARED = "owner, is_array, mail_when, tasks, start_after"
OWN = ", ".join(map(json_list_of, ("id", "name", "category_id", f"CAST(submitted_at * {FRACTIONS} AS BIGINT)")))


def jobs(clause: str) -> list[JobRow]:
    """In order of id. The clause follows the table's name."""
    return _each(sql.select(_statement(clause)))


def jobs_among(clause: str, values: Collection[str]) -> list[JobRow]:
    """The same, of a clause with `IN ({})`."""
    return _each(sql.select_among(_statement(clause), values))


def _statement(clause: str) -> str:
    return f"SELECT {SHARED}, {OWN} FROM jobs_job {clause} GROUP BY {SHARED}"


def _each(groups: Iterable[tuple[Any, ...]]) -> list[JobRow]:
    found = [
        JobRow(job_id, owner, name, is_array, mail_when, submitted / FRACTIONS, category, tasks, start_after)
        for owner, is_array, mail_when, tasks, start_after, *own in groups
        for job_id, name, category, submitted in zip(*map(decode, own), strict=True)
    ]
    found.sort(key=attrgetter("id"))
    return found

"""The first run among those that ended in each hour, which turns a time into a bound on ids."""

from gridweb.database import sql
from gridweb.database.dialect import floor
from gridweb.summaries.tally import Tally

HOUR = 3600
RUNS = f"(SELECT id, id first_run, {floor(f'ended_at / {HOUR}')} AS ended_in FROM jobs_run) ended"
HOURS = Tally("summaries_hour", "hours", RUNS, ["ended_in"], {"first_run": "min"})


def first_run_since(time: float) -> int | None:
    """The lowest id among the runs that ended then or later."""
    statement = f"""
        SELECT min(first_run) FROM (
            SELECT first_run FROM {HOURS.rows} WHERE ended_in > %s UNION ALL
            SELECT min(+id) FROM jobs_run INDEXED BY run_ended WHERE ended_at BETWEEN %s AND %s) firsts
    """
    hour = int(time // HOUR)
    first: int | None = sql.select(statement, [hour, time, (hour + 1) * HOUR])[0][0]
    return first

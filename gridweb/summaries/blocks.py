"""The last end in each block of run ids, which turns a time into spans of ids. A long run adds only its own block."""

from gridweb.database import sql
from gridweb.summaries.tally import Tally

WIDTH = 256
RUNS = f"(SELECT id, id / {WIDTH} AS block, ended_at AS last_end FROM jobs_run) ended"
BLOCKS = Tally("summaries_block", "blocks", RUNS, ["block"], {"last_end": "max"})


def spans_since(time: float) -> list[tuple[int, int]]:
    """First and last ids, in order, between which lie all runs that ended then or later."""
    statement = f"""
        SELECT min(block), max(block) FROM (
            SELECT block, block - dense_rank() OVER (ORDER BY block) AS span FROM {BLOCKS.rows} WHERE last_end >= %s
        ) late GROUP BY span ORDER BY 1
    """
    return [(first * WIDTH, (last + 1) * WIDTH - 1) for first, last in sql.select(statement, [time])]

"""The last end in each block of run ids, which turns a time into spans of ids. A long run adds only its own block."""

from gridweb.database import sql
from gridweb.summaries.tally import Tally

WIDTH = 256
RUNS = f"(SELECT id, id / {WIDTH} AS block, ended_at AS last_end FROM jobs_run) ended"
BLOCKS = Tally("summaries_block", "blocks", RUNS, ["block"], {"last_end": "max"})
# The stored blocks say how far to read. With the runs that are not yet added in, all would be sorted before a LIMIT.
LATE = "last_end >= %s AND block >= %s"
LAST_BLOCK = f"SELECT block FROM summaries_block WHERE {LATE} ORDER BY block LIMIT 1 OFFSET %s"
NEXT_BLOCKS = f"SELECT DISTINCT block FROM {BLOCKS.rows} WHERE {LATE} AND block <= %s ORDER BY block"


def spans_since(time: float, first: int, last: int, blocks: int | None = None) -> list[tuple[int, int]]:
    """First and last ids, in order, of the blocks in that range in which a run ended then or later.

    Finding all takes longer as the history grows, so `blocks` may say how many are enough.
    """
    spans: list[tuple[int, int]] = []
    stored = sql.select(LAST_BLOCK, [time, first // WIDTH, blocks + 1]) if blocks else []
    for (block,) in sql.select(NEXT_BLOCKS, [time, first // WIDTH, stored[0][0] if stored else last // WIDTH]):
        start = spans.pop()[0] if spans and spans[-1][1] + 1 == block * WIDTH else block * WIDTH
        spans.append((start, (block + 1) * WIDTH - 1))
    return spans

from contextlib import contextmanager

from gridweb.database import sql


@contextmanager
def statements():
    """Every statement that this thread runs, through the ORM or not, with its parameters filled in."""
    run = []
    sql.sqlite().set_trace_callback(run.append)
    try:
        yield run
    finally:
        sql.sqlite().set_trace_callback(None)

"""What must hold of everything stored. `gridweb check` and every test's teardown ask."""

from collections.abc import Iterator

from gridweb.database import sql
from gridweb.database.dialect import json_integer, json_items, json_text, total
from gridweb.jobs import rows
from gridweb.jobs.progress import Progress

# Each query finds the ids of the jobs that break its rule.
RULES = {
    "has no specification": """
        SELECT id FROM jobs_job WHERE NOT EXISTS (SELECT 1 FROM jobs_submission WHERE job_id = id)""",
    "has an id that could be given out again": """
        SELECT id FROM jobs_job WHERE id > coalesce((SELECT value FROM database_counter WHERE name = 'job'), 0)""",
    "has finished, but has a live run": """
        SELECT job_id FROM jobs_run JOIN jobs_job job ON job.id = job_id
        WHERE ended_at IS NULL AND finished_at IS NOT NULL""",
    "has two live runs of one task": """
        SELECT job_id FROM jobs_run WHERE ended_at IS NULL GROUP BY job_id, task HAVING count(*) > 1""",
    "has a task that ran again after its final run": f"""
        SELECT job_id FROM jobs_run run WHERE result != ''
        AND {json_text("result", "fate")} IN ('succeeded', 'failed', 'deleted') AND EXISTS (
            SELECT 1 FROM jobs_run WHERE job_id = run.job_id AND task = run.task AND attempt > run.attempt)""",
    "has a finished run with no result": "SELECT job_id FROM jobs_run WHERE (state = 'finished') != (result != '')",
    "has a run whose state is not in its history": """
        SELECT job_id FROM (
            SELECT job_id, id, state FROM jobs_run EXCEPT SELECT job_id, run_id, kind FROM jobs_event) untold""",
    "has finished a run that still has a task or a seat": """
        SELECT member.job_id FROM jobs_member member JOIN jobs_run run ON run.id = run_id
        WHERE member.ended_at IS NULL AND (run.ended_at IS NOT NULL OR phase = '')""",
    "has a tightly integrated run in the wrong phase": """
        SELECT job_id FROM jobs_run WHERE phase != '' AND (
            (phase = 'closed') != (state = 'finished')
            OR phase = 'gathering' AND (state != 'transferring' OR order_serial IS NOT NULL))""",
    "has a run that waits for no task or seat": """
        SELECT job_id FROM jobs_run run WHERE ended_at IS NULL AND phase IN ('gathering', 'closing') AND NOT EXISTS (
            SELECT 1 FROM jobs_member WHERE run_id = run.id AND ended_at IS NULL
            AND CASE phase WHEN 'closing' THEN number > 0 AND wanted = 'kill' ELSE started_at IS NULL END)""",
    "has more tasks on a host than slots": f"""
        SELECT member.job_id FROM jobs_member member JOIN jobs_run run ON run.id = run_id
        WHERE member.ended_at IS NULL AND takes_slot GROUP BY member.job_id, run.id, member.host HAVING count(*) > (
            SELECT {total(json_integer("value", 2))} FROM {json_items("granted", 0)}
            WHERE {json_text("value", 1)} = member.host)""",
    "has an ended task with no result": "SELECT job_id FROM jobs_member WHERE (ended_at IS NULL) != (result = '')",
    "has a dependency on or of a finished job": """
        SELECT job_id FROM jobs_dependency JOIN jobs_job job ON job.id IN (job_id, predecessor_id)
        WHERE finished_at IS NOT NULL""",
}


def violations() -> list[str]:
    with sql.snapshot():
        found = [f"the database is damaged: {line}" for line in sql.backend().damage()]
        found += [f"job {job} {fault}" for fault, query in RULES.items() for job in sorted({*_first(query)})]
        return found + list(_disagreements())


def _first(query: str) -> Iterator[int]:
    return (row[0] for row in sql.select(query))


def _disagreements() -> Iterator[str]:
    """Between a job's task ranges and all that follows from them."""
    live: dict[int, list[int]] = {}
    for run in rows.runs_where(rows.LIVE):
        live.setdefault(run.job_id, []).append(run.task)
    dependent = set(_first("SELECT job_id FROM jobs_dependency"))
    success = 'SELECT job_id, count(*) FROM jobs_run WHERE result LIKE \'{"fate":"succeeded"%%\' GROUP BY job_id'
    succeeded = dict(sql.select(success))
    jobs = sql.select("SELECT id, tasks, state, ready, finished_at, start_after FROM jobs_job")
    for job, tasks, state, ready, finished_at, start_after in jobs:
        progress = Progress.parse(tasks)
        faults = {
            "lists other live tasks than it has runs for": list(progress.live) != sorted(live.get(job, ())),
            "has a task that both waits and runs": progress.waiting & progress.live,
            "counts other successes than its runs had": progress.succeeded != succeeded.get(job, 0),
            "is indexed under the wrong state": (state, ready) != (progress.state, progress.startable > 0),
            "is marked finished with tasks left, or the reverse": (finished_at is None) != bool(progress.unfinished),
            "is blocked by nothing": progress.blocked and job not in dependent,
            "is deferred for ever": progress.deferred and progress.unfinished and start_after is None,
        }
        yield from (f"job {job} {fault}" for fault, found in faults.items() if found)

"""How the commands that change jobs speak of them. Like Grid Engine's, they say it all on standard output."""

from collections.abc import Collection, Iterable

from gridweb.commands.call import Call
from gridweb.language.ranges import TaskSet, ranges_text
from gridweb.services.targets import Outcome

MAX_TASK_LINES = 1000  # more tasks than this are told as ranges


def refuse(call: Call, line: str, status: int = 1) -> None:
    call.say(line)
    call.status = status


def task_texts(tasks: TaskSet) -> Iterable[str]:
    return map(str, tasks) if len(tasks) <= MAX_TASK_LINES else [str(tasks)]


def subjects(outcome: Outcome) -> list[str]:
    """`job 7`, or `job-array task 7.3` for each task concerned."""
    assert outcome.job
    if not outcome.job.is_array:
        return [f"job {outcome.job.id}"]
    return [f"job-array task {outcome.job.id}.{task}" for task in task_texts(outcome.tasks)]


def unknown_job(outcome: Outcome, users: Collection[str]) -> str:
    if users:
        return f"The job {outcome.target.job} of user(s) {','.join(users)} does not exist"
    return f'denied: job "{outcome.target.job}" does not exist'


def unknown_task(outcome: Outcome) -> str:
    assert outcome.job and outcome.target.tasks
    ranges = outcome.target.tasks
    if len(ranges) == 1 and len(ranges[0]) == 1:
        return f'job "{outcome.job.id}" task "{ranges[0].start}" does not exist'
    return f'job "{outcome.job.id}" task id range "{ranges_text(ranges)}" comprises no tasks'


def why_unchanged(call: Call, outcome: Outcome, users: Collection[str]) -> str:
    """For qalter, qhold and qrls."""
    if outcome.job is None:
        return unknown_job(outcome, users)
    if outcome.effect == "denied":
        return f'denied: "{call.caller.name}" must be at least owner of job {outcome.job.id} to change job attributes'
    return unknown_task(outcome)

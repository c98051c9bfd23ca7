"""qdel: deletes waiting jobs and kills running ones."""

from gridweb.commands.arguments import JOB_LIST, OPERAND, TASKS, USERS, Arguments, Flag, chosen_jobs, usage
from gridweb.commands.call import Call
from gridweb.commands.outcomes import refuse, subjects, unknown_job, unknown_task
from gridweb.services import control
from gridweb.services.permissions import is_manager
from gridweb.services.targets import Outcome

FLAGS = Flag("-f", "", "for managers: end running jobs without waiting for their hosts"), TASKS, USERS
USAGE = usage("qdel [options] job...", FLAGS, JOB_LIST)


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS, operands=True)
    targets, users = chosen_jobs(arguments)
    # As in Grid Engine, anyone else's -f gets an ordinary deletion, and the answer says "registered".
    outcomes = control.delete(call.caller, targets, users, force="-f" in arguments and is_manager(call.caller))
    name = call.caller.name
    for outcome in outcomes:
        if outcome.effect == "deleted" and outcome.job and outcome.run is None and outcome.target.tasks is None:
            call.say(f"{name} has deleted job {outcome.job.id}")  # first, since there may be a great many
        elif outcome.job is None and OPERAND not in arguments:
            refuse(call, f"There is no job registered for the following users: {','.join(users)}")
        else:
            _report(call, name, outcome, users)


def _report(call: Call, name: str, outcome: Outcome, users: list[str]) -> None:
    job = outcome.job
    if job is None:
        refuse(call, unknown_job(outcome, users if outcome.target.job.isdigit() else users or [name]))
    elif outcome.effect == "denied":
        refuse(call, f'{name} - you do not have the necessary privileges to delete the job "{job.id}"')
    elif outcome.effect == "unknown_task":
        refuse(call, unknown_task(outcome))
    elif outcome.effect == "dying":
        call.say(f"job {job.id} is already in deletion")
    elif outcome.effect == "killing":
        call.say(f"{name} has registered the {subjects(outcome)[0]} for deletion")
    elif outcome.run:
        call.say(f"{name} forced the deletion of {subjects(outcome)[0]}")
    elif len(outcome.tasks) == 1:
        call.say(f"{name} has deleted {subjects(outcome)[0]}")
    else:
        call.say(f"{name} has deleted job-array tasks {outcome.tasks} of job {job.id}")

"""Who may do what. A manager may do all that an operator may."""

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.jobs import rows
from gridweb.language.errors import Denied
from gridweb.scheduler.access import is_listed


def _trusted(caller: Caller) -> bool:
    # Root on an execution host can become any of its users, so its word alone confers no role.
    return not caller.vouched or (caller.host in current().cluster.admin_hosts and not caller.unproven)


def is_manager(caller: Caller) -> bool:
    return caller.name in current().managers and _trusted(caller)


def is_operator(caller: Caller) -> bool:
    configuration = current()
    return (caller.name in configuration.operators or caller.name in configuration.managers) and _trusted(caller)


def is_role_withheld(caller: Caller) -> bool:
    """Their jobs are then kept off the admin hosts, where the owner's name is enough for that role."""
    return not _trusted(caller) and (caller.name in current().managers or caller.name in current().operators)


def require_manager(caller: Caller) -> None:
    if not is_manager(caller):
        raise _denied(caller, "manager")


def require_operator(caller: Caller) -> None:
    if not is_operator(caller):
        raise _denied(caller, "operator")


def is_member(caller: Caller, access_list: str) -> bool:
    return is_listed(current().cluster, [access_list], caller.name, (caller.account.group, *caller.account.groups))


def require_deadline_user(caller: Caller) -> None:
    if not (is_member(caller, "deadlineusers") or is_operator(caller)):
        raise Denied(f'job rejected: the user "{caller.name}" is not a deadline initiation user', "deadline")


def may_look_inside(caller: Caller, owner: str) -> bool:
    """At a job's script, environment and output."""
    return caller.name == owner or is_manager(caller)


def may_change_job(caller: Caller, owner: str) -> bool:
    return caller.name == owner or is_operator(caller)


def require_no_role_gained(caller: Caller, job_id: int) -> None:
    """To type into a job is to run there."""
    if is_role_withheld(caller):
        runs = rows.live_runs([job_id]).get(job_id, ())
        if any(part.host in current().cluster.admin_hosts for run in runs for part in run.grant.parts):
            raise Denied(f'denied: job {job_id} has its owner\'s role on an admin host, and "{caller.host}" is none')


def _denied(caller: Caller, role: str) -> Denied:
    where = "" if _trusted(caller) else f', and host "{caller.host}" is no admin host'
    if caller.unproven:
        where = f', and host "{caller.host}" must have joined with `gridweb join-token --host {caller.host}`'
    return Denied(f'denied: "{caller.name}" must be {role} for this operation{where}')

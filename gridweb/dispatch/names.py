"""One agent to a name. Another gets it only once the first has been silent for a while."""

import time

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch.vigil import vigil
from gridweb.jobs import members, rows
from gridweb.language.errors import Conflict, Unavailable
from gridweb_agent.wire import Sender

HOLDER = "SELECT instance, clock, heard_at, heard FROM dispatch_hoststate WHERE name = %s"


def check_is_free(host: str, instance: str) -> None:
    """For a host that joins. The holder itself asks again if the answer to its join was lost."""
    for holder, clock, heard_at, heard in sql.select(HOLDER, [host]):
        if clock or not instance or holder != instance:
            _check_has_gone(host, heard_at, _patience(host))
        if heard and (jobs := _jobs_on(host)):
            raise Unavailable(
                f'"{host}" has running jobs ({", ".join(map(str, jobs[:20]))}), which are given up once it is unheard. '
                "To keep them, start its agent with the --data that it had"
            )


def admit(host: str, sender: Sender, is_heartbeat: bool) -> bool:
    """Whether what a report says of its host is news. A late or repeated one may say no more than how runs ended."""
    for holder, clock, heard_at, _ in sql.select(HOLDER, [host]):
        if holder != sender.instance:  # after a reboot, or from a copy of the holder's data directory
            _check_has_gone(host, heard_at, sender.age)
        elif sender.clock <= clock:
            return False
        if is_heartbeat or holder != sender.instance:
            news = sender.instance, sender.clock, time.time(), host
            sql.update("dispatch_hoststate", ("instance", "clock", "heard_at"), ("name",), [news])
    return True


def _check_has_gone(host: str, heard_at: float, alive_within: float) -> None:
    now, patience = time.time(), _patience(host)
    if now - max(heard_at, vigil.listening_since()) > patience:
        return
    if now - heard_at < min(alive_within, patience):
        raise Conflict(
            f'an agent is already running as "{host}": stop it and wait {patience:g} s, '
            "or give this one another --hostname and an empty --data"
        )
    raise Unavailable(f'waiting up to {patience:g} s to be sure that the last agent of "{host}" has gone')


def _patience(host: str) -> float:
    return 2 * current().settings_of(host).load_report_time


def _jobs_on(host: str) -> list[int]:
    here = f"{rows.LIVE} AND host = %s", host
    return sorted({run.job_id for run in rows.runs_where(*here)} | {each.job_id for each in members.where(*here)})

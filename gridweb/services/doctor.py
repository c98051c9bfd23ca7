"""`gridweb doctor`: what is wrong with a running cluster, and how to mend it."""

import time
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db.models import Q

from gridweb.accounts import ways
from gridweb.accounts.caller import Caller
from gridweb.alerts.models import Alert
from gridweb.checkup import Fault, in_data_directory, some
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import recall
from gridweb.dispatch.hosts import UNHEARD_ALERT
from gridweb.dispatch.models import QueueState
from gridweb.jobs import rows
from gridweb.language.errors import Unavailable
from gridweb.services import backlog, health, queues
from gridweb.services.permissions import require_operator

STUCK_SECONDS = 120
REDIS_SECONDS = 2
MOST_READ, MOST_ALERTS = 1000, 20


def diagnose(caller: Caller) -> list[Fault]:
    """Errors come first. It changes nothing."""
    require_operator(caller)
    found = [
        *in_data_directory(Path(settings.DATA)),
        *_server(),
        *_redis(),
        *_hosts(),
        *_queues(),
        *_jobs(),
        *_alerts(),
    ]
    return sorted(found, key=lambda fault: fault.severity)


def _server() -> Iterator[Fault]:
    if not health.is_scheduling():
        remedy = "See server.log. With several servers, `gridweb servers` must show one whose scheduler is active."
        yield Fault(
            "error", f"No job is scheduled: cycles or timers have stood for {health.PATIENCE_SECONDS} s.", remedy
        )
    try:
        ways.configured()
    except Unavailable as broken:
        yield Fault("error", f"Only links sign in, since {broken.message}.", "Correct it; no restart is needed.")
    for (count,) in sql.select("SELECT count(*) FROM jobs_mail WHERE tries > 0 HAVING count(*) > 0"):
        problem = f"{count} of the jobs' mails could not be sent through {settings.EMAIL_HOST}:{settings.EMAIL_PORT}."
        yield Fault("warning", problem, "Start the server with GRIDWEB_SMTP_HOST and GRIDWEB_SMTP_PORT set.")


def _redis() -> Iterator[Fault]:
    if settings.REDIS_URL:
        import redis

        try:
            patience = {"socket_timeout": REDIS_SECONDS, "socket_connect_timeout": REDIS_SECONDS}
            with redis.Redis.from_url(settings.REDIS_URL, **patience) as client:
                client.ping()
        except redis.RedisError as error:
            problem = f"Redis does not answer, so jobs start later: {error}"
            yield Fault("warning", problem, "Start Redis, or correct REDIS_URL.")


def _hosts() -> Iterator[Fault]:
    hosts, owing = queues.execution_hosts(), recall.owing()
    if not hosts:
        remedy = "Run `gridweb-agent --join TOKEN` on one; `gridweb join-token` prints the token."
        yield Fault("error", "There is no execution host, so no job can run.", remedy)
    if owing:
        remedy = "Start or upgrade their agents. Until then, release no job: it may have run there."
        yield Fault("error", f"These hosts have yet to tell what they ran since the backup: {some(owing)}.", remedy)
    elif Alert.objects.filter(key=recall.ALERT, dismissed=False).exists():
        problem = "After the restore, every host has told what it ran. The tasks that are left were put on hold."
        remedy = "Delete those that were deleted after the backup, `qrls -h s -u '*'`, and dismiss the alert."
        yield Fault("warning", problem, remedy)
    silent = [host for host in hosts if not (host.heard or host.simulated or host.name in owing)]
    if names := [host.name for host in silent if host.heard_at]:
        remedy = "Start gridweb-agent there, and see its agent.log. `qconf -de HOST` removes a host that has gone."
        yield Fault("error", f"These hosts are not heard: {some(names)}.", remedy)
    if names := [host.name for host in silent if not host.heard_at]:
        remedy = "Run `gridweb-agent --join TOKEN` there, under that very name."
        yield Fault("warning", f"No agent has joined for these hosts: {some(names)}.", remedy)
    in_queues = {instance.host for instance in current().cluster.instances}
    if names := [host.name for host in hosts if host.name not in in_queues]:
        remedy = "`qconf -aattr hostgroup hostlist HOST @allhosts`"
        yield Fault("warning", f"These hosts are in no queue, and get no jobs: {some(names)}.", remedy)


def _queues() -> Iterator[Fault]:
    if broken := list(QueueState.objects.filter(letter=QueueState.Letter.ERROR).order_by("queue", "host")):
        names, reason = [f"{state.queue}@{state.host}" for state in broken], broken[0].reason
        remedy = "Mend the cause, which `qstat -f -explain E` gives for each, and then `qmod -cq '*'`."
        yield Fault("error", f"These queue instances are in the error state: {some(names)}. First: {reason}", remedy)
    instances = queues.queue_instances()
    if instances and all(instance.letters or not instance.slots for instance in instances):
        remedy = "`qstat -f -explain aAcE` says why; `qmod -e` enables those that are disabled."
        yield Fault("error", "No queue instance takes jobs.", remedy)


def _jobs() -> Iterator[Fault]:
    if jobs := rows.jobs_where("state = 'error' ORDER BY id LIMIT %s", MOST_READ):
        problem = f"In the error state: job {some([job.id for job in jobs])}."
        remedy = "Mend the cause, and then `qmod -cj JOB`; or `qdel JOB`."
        yield Fault("warning", f"{problem} First: {jobs[0].progress.error_reason}", remedy)
    if never := [each for each in backlog.waiting_categories().categories if each.standing == "never"]:
        problem = f"No host can meet the requests of job {some([each.first_job for each in never])}."
        yield Fault("warning", f"{problem} First: {never[0].why}", "`qalter` or `qdel` them, or offer what they ask.")
    waiting = f"{rows.LIVE} AND state = 'transferring' AND dispatched_at < %s AND order_serial IS NOT NULL"
    if runs := rows.runs_where(waiting, time.time() - STUCK_SECONDS):
        problem = f"These hosts have not taken the jobs that were sent to them: {some(sorted({r.host for r in runs}))}."
        yield Fault("warning", problem, "See agent.log there.")


def _alerts() -> Iterator[Fault]:
    """Those of silent hosts and of a restore have been told above."""
    others = Alert.objects.filter(dismissed=False).exclude(Q(key__startswith=UNHEARD_ALERT) | Q(key=recall.ALERT))
    for alert in others.order_by("-id")[:MOST_ALERTS]:
        yield Fault("warning", alert.message, "An alert ends with its cause, or is dismissed on the overview page.")

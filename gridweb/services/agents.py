"""What an execution host's agent can do: join, fetch its orders and report."""

import hashlib
import logging
import ssl
import time

import msgspec
from django.db import transaction
from msgspec.structs import replace

from gridweb.accounts import credentials
from gridweb.accounts.address import address
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Agent, Kind
from gridweb.cluster.current import current
from gridweb.cluster.setup import enrol_host
from gridweb.dispatch import delivery, files, hosts, queue_states, reports, streams
from gridweb.dispatch.launch import health_check
from gridweb.dispatch.models import HostState
from gridweb.jobs import members, rows
from gridweb.language.errors import Conflict, Denied
from gridweb.language.hostnames import parse_host
from gridweb.services.permissions import require_manager
from gridweb_agent.wire import FileReply, HostSettings, JoinReply, JoinRequest, JoinToken, Orders, Poll, Reports

JOIN_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


class JoinOffer(msgspec.Struct):
    token: str
    expires_at: float | None
    this_machine_only: bool  # the server listens on loopback alone


def create_join_token(caller: Caller, host: str | None = None) -> JoinOffer:
    """For any number of hosts, or for the one named. Only the latter lets an admin host's users use their roles."""
    require_manager(caller)
    return offer_to_join(caller, address.agent_url, parse_host(host) if host else "")


def offer_to_join(caller: Caller, url: str, host: str) -> JoinOffer:
    made, secret = credentials.issue(Kind.JOIN, caller, JOIN_SECONDS, host)
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(address.authority)).hexdigest() if address.authority else ""
    return JoinOffer(JoinToken(url, fingerprint, secret).text(), made.expires_at, url.startswith("unix:"))


def join(request: JoinRequest) -> JoinReply:
    if not (token := credentials.find(request.secret, Kind.JOIN)):
        raise Denied("this join token is not valid here, or has expired: get another with `gridweb join-token`")
    host = parse_host(request.host)
    if token.label not in ("", host):
        raise Denied(f'this join token is for the host "{token.label}", not for "{host}"')
    with transaction.atomic():
        before = current()
        _check_name_is_free(host, before.settings_of(host).load_report_time)
        enrol_host(host, request.processors, request.submit_only)
        queue_states.initialise(before, current())
        hosts.forget(host)
        if not request.submit_only:
            hosts.register(host, request.only_user)
        unproven = host in before.admin_hosts and not token.label
        credential = credentials.issue_to_host(Agent(host, request.only_user, unproven))
    log.info("host %s has joined", host)
    return JoinReply(host, credential)


def _check_name_is_free(host: str, load_report_time: float) -> None:
    if HostState.objects.filter(name=host, heard_at__gt=time.time() - 2 * load_report_time).exists():
        raise Conflict(
            f'an agent is already running as "{host}": '
            f"stop it and wait {2 * load_report_time:g} s, or choose another name"
        )
    # A new agent knows nothing of them, and they may well be running still.
    here = f"{rows.LIVE} AND +host = %s", host
    if jobs := sorted({run.job_id for run in rows.runs_where(*here)} | {each.job_id for each in members.where(*here)}):
        raise Conflict(
            f'"{host}" has running jobs ({", ".join(map(str, jobs[:20]))}): '
            "start its agent with the --data that it had, or first end them with qdel -f"
        )


def orders(agent: Agent, poll: Poll) -> Orders:
    configuration = current()
    answer = delivery.orders_for(configuration, agent.host, poll.after)
    answer.feeds = streams.take_feeds(agent.host)
    for request in files.take_requests(agent.host):
        try:
            answer.files.append(replace(request, user=configuration.user_map(agent.host).account_of(request.user)))
        except Denied as denied:
            files.answer(agent.host, FileReply(request.id, error=denied.message))
    if poll.settings_stamp != configuration.stamp:
        own = configuration.settings_of(agent.host)
        answer.settings = HostSettings(
            configuration.stamp, own.load_report_time, list(own.load_sensors), own.log_level, health_check(own)
        )
    return answer


def report(agent: Agent, news: Reports) -> None:
    reports.receive(agent.host, news)


def hand_in_file(agent: Agent, reply: FileReply) -> None:
    files.answer(agent.host, reply)

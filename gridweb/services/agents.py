"""What an execution host's agent can do: join, fetch its orders and report."""

import hashlib
import logging
import re
import ssl
from importlib.metadata import version

import msgspec
from django.db import transaction
from msgspec.structs import replace

from gridweb.accounts import credentials
from gridweb.accounts.address import address
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Agent, Kind
from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.cluster.setup import enrol_host
from gridweb.database import sql
from gridweb.dispatch import delivery, files, host_faults, hosts, leases, lost, names, queue_states, reports, streams
from gridweb.dispatch.launch import health_check
from gridweb.dispatch.vigil import vigil
from gridweb.jobs.changes import changing
from gridweb.language.errors import Denied, Refusal
from gridweb.language.hostnames import parse_host
from gridweb.services.permissions import require_manager
from gridweb_agent.wire import (
    PROTOCOL,
    FileReply,
    HostSettings,
    JoinReply,
    JoinRequest,
    JoinToken,
    Orders,
    Poll,
    Receipt,
    Reports,
)

DAY, MOST_JOIN_DAYS = 24 * 3600, 3650

log = logging.getLogger(__name__)


class JoinOffer(msgspec.Struct):
    token: str
    expires_at: float | None
    this_machine_only: bool  # the server listens on loopback alone


def create_join_token(caller: Caller, host: str | None = None, days: int = 1) -> JoinOffer:
    """For any number of hosts, or for the one named. Only the latter lets an admin host's users use their roles."""
    require_manager(caller)
    return offer_to_join(
        caller, ",".join(dict.fromkeys([address.agent_url, *_servers()])), parse_host(host) if host else "", days
    )


def _servers() -> list[str]:
    return address.servers if address.agent_url in address.servers else []


def offer_to_join(caller: Caller, url: str, host: str, days: int = 1) -> JoinOffer:
    made, secret = credentials.issue(Kind.JOIN, caller, days * DAY, host)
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
        names.check_is_free(host, request.instance)
        enrol_host(host, request.processors, request.submit_only)
        queue_states.initialise(before, current())
        hosts.forget(host)
        hosts.register(host, request.only_user, request.instance)
        with changing() as ledger:
            lost.give_up_all(ledger, host)
            if request.disabled:
                host_faults.disable(ledger, host, "its host joined with --disabled")
        unproven = host in before.cluster.admin_hosts and not token.label
        credential = credentials.issue_to_host(Agent(host, request.only_user, unproven))
    log.info("host %s has joined", host)
    return JoinReply(host, credential)


def protocol_complaint(agent: Agent | None, spoken: str) -> str | None:
    """If an agent speaks another protocol. Its jobs then lose their leases, so that the silence kills none."""
    if spoken == str(PROTOCOL):
        return None
    number = int(spoken) if re.fullmatch("[0-9]{1,9}", spoken) else 0
    message = (
        f"The agent{f' on {agent.host}' if agent else ''} speaks protocol {number}, and the server, Gridweb "
        f"{version('gridweb')}, protocol {PROTOCOL}: upgrade the {'agent' if number < PROTOCOL else 'server'}. "
        "Running jobs go on, and their results are kept."
    )
    if agent:
        hosts.complain_of_protocol(agent.host, message)
        if leases.held_by(agent.host):
            with changing(ask_for_cycle=False) as ledger:
                leases.withdraw(ledger, agent.host)
    return message


def orders(agent: Agent, poll: Poll) -> Orders:
    configuration = current()
    answer = delivery.orders_for(configuration, agent.host, poll.instance, poll.after)
    answer.feeds = streams.take_feeds(agent.host)
    for request in files.take_requests(agent.host):
        try:
            answer.files.append(replace(request, user=configuration.user_map(agent.host).account_of(request.user)))
        except Denied as denied:
            files.answer(agent.host, FileReply(request.id, error=denied.message))
    if poll.settings_stamp != (settings := _settings(configuration, agent.host)).stamp:
        answer.settings = settings
    return answer


def _settings(configuration: Configuration, host: str) -> HostSettings:
    """Stamped with their own digest, or each host that joins would make all the others report."""
    own = configuration.settings_of(host)
    settings = HostSettings("", own.load_report_time, list(own.load_sensors), own.log_level, health_check(own))
    return replace(settings, stamp=hashlib.sha256(repr(settings).encode(errors="replace")).hexdigest()[:16])


def report(agent: Agent, news: Reports) -> Receipt:
    try:
        return replace(reports.receive(agent.host, news), servers=_servers())
    except Refusal:
        raise
    except Exception:
        if not _database_takes_writes():
            vigil.interrupt()
        raise


def _database_takes_writes() -> bool:
    """If it does, the fault lay in one host's report, and must not excuse the silence of others."""
    try:
        with transaction.atomic():
            sql.advance(hosts.CHANGES)
    except Exception:
        return False
    return True


def hand_in_file(agent: Agent, reply: FileReply) -> None:
    files.answer(agent.host, reply)

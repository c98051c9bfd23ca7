"""qrstat: lists advance reservations."""

import time
from collections.abc import Iterator
from datetime import datetime

from gridweb.cluster.current import current
from gridweb.commands.arguments import JSON, XML, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.entries import check_users
from gridweb.commands.formats import as_json, asked, clock, one_line, request_list, short_time
from gridweb.commands.markup import Node, document, render
from gridweb.dispatch.advance import AdvanceReservation
from gridweb.language.validation import check_patterns
from gridweb.scheduler.selection import select_names
from gridweb.services import advance

FLAGS = (
    Flag("-ar", "id,id", "all about these reservations"),
    Flag("-u", "user,user", "those of these users, not your own; '*' for all"),
    XML,
    JSON,
)
USAGE = usage("qrstat [options]", FLAGS, "The state is w until a reservation starts, and then r.")
HEADING = "ar-id   name       owner        state start at             end at               duration"
ROW = "{id:7} {name:10.10} {owner:12.12} {state:5} {start_time:20} {end_time:20} {duration}"


def owned_by(call: Call, users: list[str]) -> list[AdvanceReservation]:
    users = check_users(users, call.caller.name)
    check_patterns(users, "users")
    return [each for each in advance.reservations() if any(select_names([each.owner], user) for user in users)]


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS)
    arguments.refuse_together("-xml", "-json")
    ids = arguments.entries("-ar")
    found = owned_by(call, arguments.entries("-u") or ["*" if ids else call.caller.name])
    found = [each for each in found if not ids or str(each.id) in ids]
    described = [_fields(call, each, bool(ids), "-xml" in arguments) for each in found]
    if ids and not found:
        call.fail(f"Following advance reservations do not exist:\n{one_line(', '.join(ids))}")
    elif "-json" in arguments:
        call.say(as_json(found))
    elif "-xml" in arguments:
        nodes: list[Node] = [("ar_summary", list(fields.items())) for fields in described]
        call.stdout += document("qrstat", render(nodes, 1))
    elif ids:
        for fields in described:
            call.stdout += "-" * 80, *(one_line(f"{key:30} {value}") for key, value in fields.items())
    elif found:
        call.stdout += HEADING, "-" * 90, *(ROW.format(**fields) for fields in described)


def _fields(call: Call, reservation: AdvanceReservation, detailed: bool, xml: bool) -> dict[str, object]:
    def moment(at: float) -> str:
        return f"{datetime.fromtimestamp(at, call.zone):%Y-%m-%dT%H:%M:%S}" if xml else short_time(at, call.zone)

    fields: dict[str, object] = {
        "id": reservation.id,
        "name": reservation.name,
        "owner": reservation.owner,
        "state": "r" if reservation.start <= time.time() else "w",
        "start_time": moment(reservation.start),
        "end_time": moment(reservation.end),
        "duration": clock(int(reservation.end - reservation.start)),
    }
    if detailed:
        fields["submission_time"] = moment(reservation.submitted_at)
        fields |= {key: value for key, value in _details(reservation) if value}
    return fields


def _details(reservation: AdvanceReservation) -> Iterator[tuple[str, str | None]]:
    grant = reservation.grant
    yield from (("group", reservation.group), ("account", reservation.account))
    yield "resource_list", request_list(asked(reservation.resources, current().attributes))
    yield "granted_slots_list", ",".join(f"{part.queue}@{part.host}={part.slots}" for part in grant.parts)
    yield "granted_parallel_environment", grant.pe and f"{grant.pe} slots {grant.slots}"
    yield "acl_list", ",".join(reservation.users)

"""The endpoint behind every q-command."""

import logging
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from django.http import HttpRequest, HttpResponse

from gridweb.commands.call import Call, Invocation, Need
from gridweb.database.fullness import disk_full
from gridweb.language.errors import NotFound, Refusal
from gridweb.parking import park
from gridweb.services.identity import identify_user
from gridweb_agent.wire import COMMANDS, POLL_SECONDS, decode, encode

log = logging.getLogger(__name__)


def run_command(request: HttpRequest, name: str) -> HttpResponse:
    try:
        if name not in COMMANDS or request.method != "POST":
            raise NotFound(f"{name} is not a command of this server")
        call = Call(identify_user(request), decode(request.body, Invocation))
    except (Refusal, ValueError) as error:
        return _answer(stderr=f"error: {error}\n", status=1)
    try:
        run(name, call)
    except Need as need:
        return _answer(need=need.what, text=need.text, note=need.note)
    except Exception as error:
        if full := disk_full(error):
            return _answer(stderr=f"error: {full.message}\n", status=1)
        log.exception("%s failed for %s", name, call.caller)
        return _answer(stderr=f"error: the server failed to run {name}; its log has the details\n", status=1)
    if call.topic and not (call.stdout or call.stderr) and (parked := park(request, POLL_SECONDS, call.topic)):
        return parked
    return _answer(
        call.stdout, stderr="\n".join([*call.stderr, ""]), status=call.status, resume=call.resume, attach=call.attach
    )


def run(name: str, call: Call) -> None:
    command = import_module(f"gridweb.commands.{name}")
    try:
        if call.sent.argv in (["-help"], ["--help"]):
            call.say(command.USAGE.rstrip())
        else:
            command.run(call)
    except Refusal as refusal:
        call.fail(refusal.message)


def _answer(stdout: Sequence[str] = (), **fields: Any) -> HttpResponse:
    """One line of JSON, then the standard output as it is: quoting and unquoting a long listing is slow."""
    text = "\n".join([encode(fields).decode(), *stdout, ""])
    try:
        raw = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can bring in a surrogate that stands for no byte
        raw = text.encode(errors="backslashreplace")
    return HttpResponse(raw, "application/octet-stream")

"""The server's job submission verifiers: a pool of processes of the program that `jsv_url` names."""

import logging
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.alerts import clear_alert, raise_alert
from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.language import jsv
from gridweb.language.errors import Denied, Invalid
from gridweb.language.jsv.parameters import changed_parameters
from gridweb.language.spec import JobSpec
from gridweb.language.values import parse_time
from gridweb_client.verifier import Answer, Broken, Verifier

ALERT = "jsv"
LEVELS = {"WARNING": logging.WARNING, "ERROR": logging.ERROR}

Requests = dict[str, str | int | float | bool]
Version = tuple[str, int]  # the URL, and when its file last changed

log = logging.getLogger(__name__)


class Pool:
    """Grows to as many processes as there are submissions at once, which the server's threads bound."""

    def __init__(self) -> None:
        self._idle: list[tuple[Version, Verifier]] = []
        self._lock = threading.Lock()

    def take(self, version: Version) -> Verifier | None:
        with self._lock:
            self._retire([entry for entry in self._idle if entry[0] != version])
            return self._idle.pop()[1] if self._idle else None

    def give_back(self, version: Version, verifier: Verifier) -> None:
        with self._lock:
            self._idle.append((version, verifier))

    def follow_settings(self) -> None:
        url = current().settings.jsv_url
        with self._lock:
            self._retire([entry for entry in self._idle if entry[0][0] != url])

    def _retire(self, outdated: list[tuple[Version, Verifier]]) -> None:
        for entry in outdated:
            self._idle.remove(entry)
            threading.Thread(target=entry[1].stop, args=[False], name="jsv-stop", daemon=True).start()


pool = Pool()
wake.listen(wake.SETTINGS, pool.follow_settings)


def verified(configuration: Configuration, caller: Caller, spec: JobSpec, job_id: int) -> JobSpec:
    """The job as the verifier wants it, still to be checked. This waits, so call it outside any transaction."""
    url = configuration.settings.jsv_url or ""
    hard, soft = (_spelled_out(configuration, requests) for requests in (spec.resources, spec.soft_resources))
    submitter = jsv.Submitter(caller.name, caller.account.group, caller.host)
    question = jsv.Question(replace(spec, resources=hard, soft_resources=soft), submitter, "server", job_id)
    try:
        spec = _ask(url, question, configuration.settings.jsv_timeout)
    except jsv.Failed as failure:
        log.warning("a job of %s was refused: %s", caller, failure.message)
        raise_alert(ALERT, f"A submission failed: {failure.message}")
        raise
    clear_alert(ALERT)
    return spec


def check_alteration(configuration: Configuration, before: JobSpec, after: JobSpec, fields: Collection[str]) -> None:
    """A verifier does not see alterations, so only those in `jsv_allowed_mod` may be made."""
    if configuration.settings.jsv_url:
        check_allowed({name for field in fields for name in changed_parameters(before, after, field)})


def check_allowed(parameters: set[str]) -> None:
    settings = current().settings
    if settings.jsv_url and (barred := parameters - settings.jsv_allowed_mod):
        raise Denied(f"rejected due to jsv_allowed_mod configuration which does not allow: {','.join(sorted(barred))}")


def _spelled_out(configuration: Configuration, requests: Requests) -> Requests:
    """Scripts written for Grid Engine's master count on full names, and on times as plain numbers."""
    spelled: Requests = {}
    for name, value in requests.items():
        attribute = configuration.attributes.get(name)
        if attribute and attribute.type == "TIME" and ":" in str(value):
            with suppress(Invalid):  # refused later, unless the verifier mends it
                value = f"{parse_time(str(value)):.15g}"
        spelled[attribute.name if attribute else name] = value
    return spelled


def _ask(url: str, question: jsv.Question, seconds: float) -> JobSpec:
    path, user = jsv.locate(url)
    try:
        version = url, Path(path).stat().st_ctime_ns
    except OSError as error:
        raise jsv.Failed(path, f"cannot be started: {error.strerror}") from None
    while True:
        used = pool.take(version)
        try:
            verifier = used or Verifier(path, user)
        except Broken as error:
            raise jsv.Failed(path, str(error)) from None
        answer = verifier.verify(question.parameters, question.variables, seconds)
        _log(answer)
        if not answer.failure:
            break
        verifier.stop(at_once=True)
        if verifier.saw_job or not used:  # otherwise it went wrong after an earlier job, and this one gets another
            raise jsv.Failed(path, answer.failure)
    sound = True
    try:
        return question.answered(path, answer.lines)
    except jsv.Failed:
        sound = False
        raise
    finally:
        if sound:
            pool.give_back(version, verifier)
        else:
            verifier.stop(at_once=True)


def _log(answer: Answer) -> None:
    for level, text in jsv.messages(answer.lines):
        log.log(LEVELS.get(level, logging.INFO), "JSV: %s", text.encode(errors="replace").decode())
    if answer.complaints:
        log.warning("JSV on standard error: %s", answer.complaints)

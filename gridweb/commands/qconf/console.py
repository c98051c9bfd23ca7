"""One run of qconf: its output, and the editor."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.cluster import text
from gridweb.cluster.description import Kind, Values
from gridweb.cluster.inventory import Stored
from gridweb.cluster.kinds.hosts import COMPLEX, HOST_GROUP
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.commands.call import Call
from gridweb.commands.qconf import wording
from gridweb.language.configuration.files import fold
from gridweb.language.errors import Invalid, NotFound
from gridweb.services import configuration
from gridweb.services.configuration import Missing, Outcome

Versions = dict[str, int]
LOADED_UNCHANGED = (QUEUE, HOST_GROUP, COMPLEX)  # for the other kinds, leaving the text alone is giving up


@dataclass
class Console:
    call: Call
    wants_json: bool
    has_edited: bool = False

    @property
    def caller(self) -> Caller:
        return self.call.caller

    def folded(self, lines: Iterable[str]) -> list[str]:
        if "SGE_SINGLE_LINE" in self.call.sent.env:
            return list(lines)
        return [part for line in lines for part in fold(line)]

    def print(self, lines: Iterable[str], data: object) -> None:
        """The lines as they are, or under -json the data."""
        for line in [json.dumps(data)] if self.wants_json else lines:
            self.call.say(line)

    def show(self, kind: Kind, objects: Mapping[str, Stored]) -> None:
        """Under -json, one object on each line."""
        if self.wants_json:
            for name, stored in objects.items():
                self.print((), configuration.as_json(name, stored))
        else:
            self.print(self.folded(text.show(kind, values_of(objects))), None)

    def announce(self, action: str, kind: Kind, name: str) -> None:
        self.call.warn(wording.done(self.caller, action, kind, name))

    def caution(self, outcome: Outcome) -> None:
        """Only to a terminal, since scripts read all that qconf prints."""
        for warning in outcome.warnings if self.call.sent.terminal else ():
            self.call.warn(f"warning: {warning}")

    def edit(self, kind: Kind, lines: list[str], objects: Mapping[str, Stored]) -> tuple[str, Versions]:
        """What the user made of these lines, and the versions that the objects had when the editor opened."""
        configuration.require_permission(self.caller, kind)
        if self.has_edited:
            raise Invalid("qconf opens the editor only once in a call: edit the others in calls of their own")
        self.has_edited = True
        versions = json.dumps({name: stored.version for name, stored in objects.items()})
        offered = "\n".join(lines) + "\n"
        edit = self.call.edited(offered, versions)
        if edit.text == offered and kind not in LOADED_UNCHANGED:
            raise Invalid("configuration unchanged" if kind in text.CONFIGURATIONS else "file unchanged")
        try:
            return edit.text.removeprefix("\ufeff"), msgspec.json.decode(edit.note, type=Versions)
        except msgspec.DecodeError:
            raise Invalid("the edit came back without the versions that it began from") from None


def values_of(objects: Mapping[str, Stored]) -> dict[str, Values]:
    return {name: stored.values for name, stored in objects.items()}


def names_in(*arguments: str) -> list[str]:
    """Lists are apart by commas or blanks."""
    names = " ".join(arguments).replace(",", " ").split()
    if arguments and not names:
        raise Invalid(f'error: "{" ".join(arguments)}" names nothing')
    return list(dict.fromkeys(names))


def find(kind: Kind, name: str) -> dict[str, Stored]:
    """The one object, by the name under which it is stored."""
    try:
        return {kind.key_of(name): configuration.get_object(kind, name)}
    except Missing:
        raise NotFound(wording.unknown(kind, name)) from None

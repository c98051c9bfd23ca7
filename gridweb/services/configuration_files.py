"""The whole configuration as files: to keep it in git, or to take it over from Grid Engine."""

import socket
from collections.abc import Iterator, Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb.accounts.caller import Caller
from gridweb.cluster import directory, text
from gridweb.cluster.changes import Difference
from gridweb.cluster.current import current, current_state
from gridweb.cluster.description import Kind
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds.hosts import ADMIN_HOST, HOST
from gridweb.cluster.kinds.people import MANAGER
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.cluster.resolved import Configuration
from gridweb.dispatch import hosts
from gridweb.language.configuration.layout import Files
from gridweb.language.errors import Conflict
from gridweb.language.hostnames import host_key
from gridweb.services import configuration

PARAMETER_LISTS = {"qmaster_params", "execd_params", "params"}


class ConfigurationFiles(msgspec.Struct, forbid_unknown_fields=True):
    files: Annotated[Files, Meta(description="qconf's text, by paths like `cqueues/all.q`.")]
    stamp: Annotated[str | None, Meta(description="If sent back, nothing may have changed since.")] = None


class FileDifference(msgspec.Struct):
    action: Annotated[str, Meta(description="added, modified or removed")]
    object: str
    lines: Annotated[list[str], Meta(description="Of a modified one: each setting that goes (-) and comes (+).")]


class Applied(msgspec.Struct):
    change: Annotated[int | None, Meta(description="Null if nothing differed, and in a dry run.")]
    differences: list[FileDifference]
    warnings: list[str]
    stamp: Annotated[str, Meta(description="Of the configuration that the files were compared with.")]


def export() -> ConfigurationFiles:
    state = current_state()
    return ConfigurationFiles(directory.as_files(state.inventory), state.configuration.stamp)


def apply(caller: Caller, given: ConfigurationFiles, *, dry_run: bool = False) -> Applied:
    """One change, after which each kind that the files have is exactly as they have it."""
    return _apply(caller, given, dry_run, foreign=False)[0]


def take_over(caller: Caller, given: ConfigurationFiles, *, dry_run: bool) -> tuple[Applied, Configuration]:
    """Likewise for Grid Engine's files. The warnings name all that is left out, and nobody is locked out."""
    return _apply(caller, given, dry_run, foreign=True)


def _apply(caller: Caller, given: ConfigurationFiles, dry_run: bool, foreign: bool) -> tuple[Applied, Configuration]:
    notes: list[str] = []
    stamps: list[str] = []

    def edit(draft: Draft) -> None:
        stamps.append(current().stamp)
        if given.stamp not in (None, *stamps):
            raise Conflict("the configuration was changed by someone else meanwhile; nothing was saved", "stamp")
        reader = directory.Reader(draft, foreign)
        reader.read(given.files)
        notes.extend([*reader.notes, *_spare(draft, caller), *_parameters(draft)] if foreign else _shut_out(draft))
        reader.check()

    outcome, planned = configuration.change_anything(caller, edit, dry_run)
    differences = [_described(planned.draft, each) for each in outcome.differences]
    return Applied(outcome.change, differences, notes + outcome.warnings, stamps[0]), planned.configuration


def _spare(draft: Draft, caller: Caller) -> Iterator[str]:
    needed = {MANAGER: {caller.name, "root"}, ADMIN_HOST: {host_key(socket.gethostname())}, HOST: hosts.joined()}
    for kind, names in needed.items():
        for name in sorted(names & draft.base[kind].keys() - draft.objects[kind].keys()):
            draft.put(kind, name, draft.base[kind][name].values)
            yield f"{kind.title(name)} stays, though Grid Engine does not have it"


def _shut_out(draft: Draft) -> Iterator[str]:
    for name in sorted(hosts.joined() & draft.base[HOST].keys() - draft.objects[HOST].keys()):
        yield f"{HOST.title(name)} has joined, and once it is removed its agent must join again"


def _parameters(draft: Draft) -> Iterator[str]:
    for kind, name, _, after in draft.changes():
        if after and kind in (GLOBAL, HOST_CONFIGURATION, SCHEDULER):
            for key in sorted(PARAMETER_LISTS & {key for key, value in after.values.items() if value}):
                yield f"{kind.title(name)} has {key} {after.values[key]}. {kind.field(key).help}"


def _described(draft: Draft, difference: Difference) -> FileDifference:
    kind, name, lines = difference.kind, difference.name, []
    if difference.action == "modified":
        before, after = (_settings(kind, name, each[kind][name].values) for each in (draft.base, draft.objects))
        for key in before | after:
            if before.get(key) != after.get(key):
                lines += [f"{sign} {key} {each[key]}" for sign, each in (("-", before), ("+", after)) if key in each]
    return FileDifference(difference.action, kind.title(name), lines)


def _settings(kind: Kind, name: str, values: Mapping[str, object]) -> dict[str, str]:
    return text.settings_of(kind, name, dict(values))

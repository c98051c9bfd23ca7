"""qconf: shows and changes the cluster's configuration."""

from collections import deque
from contextlib import nullcontext

from django.db import transaction

from gridweb.commands.call import Call
from gridweb.commands.qconf import wording
from gridweb.commands.qconf.attributes import SORTS
from gridweb.commands.qconf.console import Console
from gridweb.commands.qconf.options import OPTIONS, UNSUPPORTED, Option
from gridweb.language.errors import Invalid, Refusal
from gridweb.services.configuration import Exists, Missing

USAGE = "\n".join(
    [
        "usage: qconf [options]",
        *(f"   {f'[{option.flag} {option.arguments}'.rstrip() + ']':41} {option.help}" for option in OPTIONS.values()),
        f"   {'[-json]':41} print what is shown or listed as JSON",
        f"   {'[-help]':41} print this help",
        "",
        "Lists are apart by commas or blanks. The object of a queue may be queue@host or queue@@group.",
        f"A sort is one of {', '.join(SORTS)}.",
    ]
)


def run(call: Call) -> None:
    words = [word for word in call.sent.argv if word != "-json"]
    console = Console(call, wants_json=words != call.sent.argv)
    if "-help" in words or not words:
        (call.say if words else call.fail)(USAGE)
        return
    try:
        steps = parse(words, console.wants_json)
    except Invalid as refusal:
        call.fail(f"error: {refusal.message}\nUsage: qconf -help")
        return
    # If a later option needs a file or the editor, the call is sent again, so the earlier ones must roll back.
    with nullcontext() if all(option.shows for option, _ in steps) else transaction.atomic():
        for option, arguments in steps:
            try:
                option.handler(console, *arguments)
            except Missing as refusal:
                call.fail(wording.missing(refusal.kind, refusal.name))
            except Exists as refusal:
                call.fail(wording.exists(refusal.kind, refusal.name))
            except Refusal as refusal:
                call.fail(refusal.message)


def parse(argv: list[str], wants_json: bool) -> list[tuple[Option, list[str]]]:
    words, steps = deque(argv), []
    while words:
        flag = words.popleft()
        if flag not in OPTIONS:
            raise Invalid(f"{flag} is not supported" if flag in UNSUPPORTED else f'invalid option argument "{flag}"')
        if wants_json and not OPTIONS[flag].shows:
            raise Invalid(f"-json goes with options that show or list, not with {flag}")
        steps.append((OPTIONS[flag], take_arguments(OPTIONS[flag], words)))
    return steps


def take_arguments(option: Option, words: deque[str]) -> list[str]:
    def argument_follows() -> bool:
        return bool(words) and not words[0].startswith("-")

    taken = []
    for argument in option.arguments.split():
        if argument_follows() or (words and argument == "value"):
            taken.append(words.popleft())
        elif not argument.startswith("["):
            raise Invalid(f'no option argument provided to "{option.flag}", which takes: {option.arguments}')
        while "..." in argument and argument_follows():
            taken.append(words.popleft())
    return taken

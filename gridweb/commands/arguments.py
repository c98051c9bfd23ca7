"""The command lines of the q-commands that take no submit options, and every command's help."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gridweb.language.errors import Invalid
from gridweb.language.option_values import parse_list
from gridweb.language.options import Option
from gridweb.language.ranges import parse_ranges
from gridweb.language.validation import check_patterns
from gridweb.services.targets import Target

OPERAND = ""  # the flag of a word that follows no option
JOB_AND_TASKS = re.compile(r"([0-9]*[1-9][0-9]*)(?:\.([-0-9:]+))?")
MAX_REFERENCE = 1024


class Flag(NamedTuple):
    """An argument in brackets may be left out, and one that ends in `...` takes all words up to the next option."""

    flag: str
    arguments: str
    help: str


JSON = Flag("-json", "", "print JSON")
XML = Flag("-xml", "", "print XML")
USERS = Flag("-u", "user,user", "only jobs of these users; with no job named, all of theirs")
TASKS = Flag("-t", "n[-m[:s]]", "only these tasks of the job before it")
JOB_LIST = (
    "A job is an id, id.n[-m[:s]] for some of its tasks, a name or a pattern. Lists are apart by commas or blanks."
)


class Arguments:
    def __init__(self, argv: Iterable[str], flags: Sequence[Flag], operands: bool = False) -> None:
        known, words = {flag.flag: flag for flag in flags}, deque(argv)
        self.given: list[tuple[str, str]] = []  # in order; several words are joined by commas
        while words:
            word = words.popleft()
            if word in known:
                self.given.append((word, _take(known[word], words)))
            elif operands and not word.startswith("-"):
                self.given.append((OPERAND, word))
            else:
                raise Invalid(f'error: invalid option argument "{word[:80]}"; -help alone lists the options')

    def __contains__(self, flag: str) -> bool:
        return any(name == flag for name, _ in self.given)

    def text(self, flag: str) -> str:
        """All that was given with this flag, however often."""
        return ",".join(value for name, value in self.given if name == flag and value)

    def entries(self, flag: str) -> list[str]:
        return parse_list(text) if (text := self.text(flag)) else []

    def refuse_together(self, flag: str, *others: str) -> None:
        for other in others:
            if flag in self and other in self:
                raise Invalid(f"error: {flag} cannot go with {other}")


def _take(flag: Flag, words: deque[str]) -> str:
    taken: list[str] = []
    while flag.arguments and words and not words[0].startswith("-") and (not taken or "..." in flag.arguments):
        taken.append(words.popleft())
    if flag.arguments and not flag.arguments.startswith("[") and not "".join(taken).strip(", "):
        raise Invalid(f"{flag.flag} option must have argument")
    return ",".join(taken)


def usage(synopsis: str, flags: Iterable[Flag | Option], *notes: str) -> str:
    lines = [f"   {f'[{flag.flag} {flag.arguments}'.rstrip() + ']':30} {flag.help}" for flag in flags]
    return "\n".join(
        [f"usage: {synopsis}", *lines, f"   {'[-help]':30} print this help", *(["", *notes] if notes else [])]
    )


def parse_targets(text: str) -> list[Target]:
    references = dict.fromkeys(parse_list(text))
    check_patterns(references, "jobs")
    return list(map(_target, references))


def _target(reference: str) -> Target:
    if len(reference) > MAX_REFERENCE:
        raise Invalid(f"error: a job is named in at most {MAX_REFERENCE} characters")
    if not reference[0].isdigit():
        return Target(reference)
    if not (match := JOB_AND_TASKS.fullmatch(reference)):
        raise Invalid(f'error: ERROR! "{reference}" is an invalid job-task identifier')
    return Target(match[1], parse_ranges(match[2]) if match[2] else None)


def chosen_jobs(arguments: Arguments) -> tuple[list[Target], list[str]]:
    """The jobs of a line such as `-u alice 7.1 8 -t 2-4`, and the users."""
    targets: list[Target] = []
    for flag, text in arguments.given:
        if flag == OPERAND:
            targets += parse_targets(text)
        elif flag == TASKS.flag:
            if not targets:
                raise Invalid(f"error: found lonely '-t {text}' option (The -t option needs a leading job name).")
            targets[-1] = Target(targets[-1].job, [*(targets[-1].tasks or ()), *parse_ranges(text)])
    users = arguments.entries(USERS.flag)
    if not targets and not users:
        raise Invalid("error: name a job, or its owner with -u; -help lists the options")
    return targets or [Target("*")], users

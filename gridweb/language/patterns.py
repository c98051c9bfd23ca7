"""Wildcards (`*`, `?`, `[]`), and the expressions that join them with `!`, `&`, `|` and parentheses."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

from gridweb.language.errors import Invalid

Predicate = Callable[[str], bool]

MAX_LENGTH = 16384
MAX_NESTING = 32
SPECIAL = re.compile(r"[*?\[!&|()]")
TOKEN = re.compile(r"[!&|()]|(?:\[[^\[\]]+\]|[^!&|()])+")
OPERATORS = frozenset("!&|()")


def is_literal(text: str) -> bool:
    return not SPECIAL.search(text)


def matches(pattern: str, text: str) -> bool:
    """Whether `text` fits a pattern that has wildcards but no operators."""
    return _compile_glob(pattern, False)(text)


@lru_cache(maxsize=1024)
def compile_expression(text: str, ignore_case: bool = False) -> Predicate:
    """`!` binds tighter than `&`, and `&` tighter than `|`."""
    if len(text) > MAX_LENGTH:
        raise Invalid(f"an expression may be at most {MAX_LENGTH} characters long")
    return _Parser(text, ignore_case).parse()


@lru_cache(maxsize=1024)
def _compile_glob(pattern: str, ignore_case: bool) -> Predicate:
    if is_literal(pattern):
        lowered = pattern.lower()
        return (lambda text: text.lower() == lowered) if ignore_case else (lambda text: text == pattern)
    # fnmatch's expressions never go back into an earlier `*`, so no pattern takes exponential time.
    match = re.compile(fnmatch.translate(pattern.replace("[^", "[!")), re.IGNORECASE if ignore_case else 0).match
    return lambda text: match(text) is not None


class _Parser:
    def __init__(self, text: str, ignore_case: bool) -> None:
        self.text = text
        self.ignore_case = ignore_case
        self.tokens = [(token[0], token.start()) for token in TOKEN.finditer(text)][::-1]

    def parse(self) -> Predicate:
        predicate = self.either(0)
        if self.tokens:
            raise self.error()
        return predicate

    def error(self) -> Invalid:
        position = self.tokens[-1][1] if self.tokens else len(self.text)
        return Invalid(f'Parse error on position {position} of the expression "{self.text}"')

    def accept(self, operator: str) -> bool:
        found = bool(self.tokens) and self.tokens[-1][0] == operator
        if found:
            self.tokens.pop()
        return found

    def either(self, depth: int) -> Predicate:
        parts = [self.both(depth)]
        while self.accept("|"):
            parts.append(self.both(depth))
        return parts[0] if len(parts) == 1 else lambda text: any(part(text) for part in parts)

    def both(self, depth: int) -> Predicate:
        parts = [self.negation(depth)]
        while self.accept("&"):
            parts.append(self.negation(depth))
        return parts[0] if len(parts) == 1 else lambda text: all(part(text) for part in parts)

    def negation(self, depth: int) -> Predicate:
        negated = False
        while self.accept("!"):
            negated = not negated
        inner = self.operand(depth)
        return (lambda text: not inner(text)) if negated else inner

    def operand(self, depth: int) -> Predicate:
        if self.accept("("):
            if depth == MAX_NESTING:
                raise Invalid(f"an expression may nest at most {MAX_NESTING} parentheses")
            inner = self.either(depth + 1)
            if not self.accept(")"):
                raise self.error()
            return inner
        if not self.tokens or self.tokens[-1][0] in OPERATORS:
            raise self.error()
        return _compile_glob(self.tokens.pop()[0], self.ignore_case)

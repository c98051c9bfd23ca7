"""A progress bar, on standard error if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

DRAWINGS = 500


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that is told how much more is done."""
    steps, hidden = max(total // DRAWINGS, 1), not sys.stderr.isatty()
    with click.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden, update_min_steps=steps) as bar:
        yield bar.update
        bar.update_min_steps = 0
        bar.update(0)

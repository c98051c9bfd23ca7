"""The user's own terminal, while it stands in for a job's."""

import os
import signal
import termios
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Self


class Terminal:
    def __init__(self, resize: Callable[[int, int], None]) -> None:
        self._resize = resize
        self._modes = termios.tcgetattr(0)

    def __enter__(self) -> Self:
        signal.signal(signal.SIGWINCH, self._tell_size)
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
            signal.signal(number, self._leave)
        self._tell_size()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(termios.error):  # it may have hung up
            termios.tcsetattr(0, termios.TCSADRAIN, self._modes)

    def make_raw(self) -> None:
        """Not before the job starts: while it waits, Ctrl-C must end qrsh."""
        tty.setraw(0, termios.TCSADRAIN)

    def _tell_size(self, *_: object) -> None:
        columns, rows = os.get_terminal_size(0)
        self._resize(rows, columns)

    def _leave(self, number: int, _frame: object) -> None:
        self.__exit__()
        os._exit(128 + number)

"""A job's working directory and standard streams. Call all of this with the owner's rights."""

import os

from gridweb_agent.shepherd import plan
from gridweb_agent.shepherd.failure import Failed, cause
from gridweb_agent.wire import Failure, Launch, RunKey

APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


class Streams:
    def __init__(self, launch: Launch, run: RunKey, home: str, host: str) -> None:
        self._launch, self._run, self._home, self._host = launch, run, home, host
        self._opened: list[int] = []
        self.workdir = self._path(home, launch.workdir)

    def enter_workdir(self) -> None:
        try:
            os.chdir(self.workdir)
        except (OSError, ValueError) as error:
            raise self._failed("workdir", self.workdir, "can't chdir to {}", error) from None

    def input_path(self) -> str:
        return self._path(self.workdir, self._launch.stdin or os.devnull)

    def open_input(self) -> int:
        try:
            return self._open(self.input_path(), os.O_RDONLY)
        except (OSError, ValueError) as error:
            raise self._failed("stdin", self.input_path(), "can't open {} as dummy input file", error) from None

    def open_outputs(self, prefix: str = "") -> tuple[tuple[str, str], tuple[int, int]]:
        """The paths and descriptors of output and error. A PE's commands have the prefix "p" in their default names."""
        stdout = self._open_output(self._launch.stdout, prefix + "o")
        stderr = stdout if self._launch.merge else self._open_output(self._launch.stderr, prefix + "e")
        return (stdout[0], stderr[0]), (stdout[1], stderr[1])

    def close(self) -> None:
        while self._opened:
            os.close(self._opened.pop())

    def _open_output(self, given: str | None, letters: str) -> tuple[str, int]:
        path = self._path(self.workdir, given)
        if not given or os.path.isdir(path):
            path = os.path.join(path, plan.output_name(self._launch, self._run, letters))
        try:
            return path, self._open(path, APPEND)
        except (OSError, ValueError) as error:
            raise self._failed("output", path, 'can\'t open output file "{}"', error) from None

    def _open(self, path: str, flags: int) -> int:
        # Waiting for the other end of a named pipe would leave the shepherd deaf to orders.
        descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o644)
        self._opened.append(descriptor)
        os.set_blocking(descriptor, True)
        return descriptor

    def _path(self, base: str, given: str | None) -> str:
        if not given:
            return base
        return os.path.join(base, plan.expand(given, self._launch, self._run, self._home, self._host))

    def _failed(self, step: Failure, path: str, words: str, error: Exception) -> Failed:
        homeless = f"{path}/".startswith(os.path.join(self._home, "")) and not os.path.lexists(self._home)
        return Failed(step, f"{words.format(path)}: {cause(error)}", host_lacks=homeless)

from gridweb_agent.wire import End, Failure

MOST_WORDS = 500  # characters


class Failed(Exception):
    """A step of a run went wrong."""

    def __init__(self, step: Failure, reason: str, hook_status: int | None = None, host_lacks: bool = False) -> None:
        super().__init__(reason)
        self.step = step
        self.reason = reason
        self.hook_status = hook_status
        self.host_lacks = host_lacks

    def describe(self, end: End) -> End:
        end.failure, end.reason = self.step, self.reason
        end.hook_status, end.host_lacks = self.hook_status, self.host_lacks
        return end


def cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def ending(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"


def words_of(output: bytes) -> str:
    """The start of a program's output, as one printable line."""
    text = "".join(letter if letter.isprintable() else " " for letter in output.decode(errors="replace"))
    return " ".join(text.split())[:MOST_WORDS]

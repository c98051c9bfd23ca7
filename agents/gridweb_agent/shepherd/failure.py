from gridweb_agent.wire import Failure


class Failed(Exception):
    """A step of a run went wrong."""

    def __init__(self, step: Failure, reason: str, hook_status: int | None = None) -> None:
        super().__init__(reason)
        self.step = step
        self.reason = reason
        self.hook_status = hook_status


def cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)

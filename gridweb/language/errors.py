"""Why a request was refused. Every door shows these to the caller; any other exception is our own fault."""

from typing import Self

STATUSES = {"invalid": 400, "unauthenticated": 401, "denied": 403, "not_found": 404, "conflict": 409}  # in HTTP
STATUSES |= {"limit_reached": 429, "unavailable": 503, "disk_full": 507}


class Refusal(Exception):
    code = "refused"

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field

    def in_item(self, index: int) -> Self:
        """Name the item of a list that was refused."""
        self.field = f"[{index}].{self.field}" if self.field else f"[{index}]"
        return self


class Invalid(Refusal):
    code = "invalid"


class Denied(Refusal):
    code = "denied"


class NotFound(Refusal):
    code = "not_found"


class Conflict(Refusal):
    """Right in itself, but not in the present state: in use, already there, or changed by someone else."""

    code = "conflict"


class LimitReached(Refusal):
    """Worth trying again later; qsub exits with 25."""

    code = "limit_reached"


class Unavailable(Refusal):
    """The host that could answer does not."""

    code = "unavailable"


class DiskFull(Refusal):
    code = "disk_full"

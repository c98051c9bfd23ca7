"""The actions of `control` by name, for the doors that are sent one."""

from collections.abc import Collection
from typing import Literal

from gridweb.accounts.caller import Caller
from gridweb.jobs.progress import HoldKind
from gridweb.services import control
from gridweb.services.targets import Outcome

Action = Literal["delete", "hold", "release", "suspend", "resume", "reschedule", "clear"]


def act_on(
    caller: Caller,
    action: Action,
    targets: control.Targets,
    users: control.Users = (),
    holds: Collection[HoldKind] = (),
    force: bool = False,
) -> list[Outcome]:
    """`holds` is for hold and release, and by default the user's. `force` is for delete and reschedule."""
    match action:
        case "delete":
            return control.delete(caller, targets, users, force)
        case "hold" | "release":
            return control.set_holds(caller, targets, users, holds or control.USER_HOLD, action == "hold")
        case "suspend" | "resume":
            return control.set_suspended(caller, targets, users, action == "suspend")
        case "reschedule":
            return control.reschedule(caller, targets, users, force)
        case "clear":
            return control.clear_error(caller, targets, users)

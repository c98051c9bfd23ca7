"""Setting and releasing holds, for qhold, qrls and qalter -h."""

from collections.abc import Sequence

from gridweb.commands.arguments import TASKS, USERS, Arguments, Flag, chosen_jobs
from gridweb.commands.call import Call
from gridweb.commands.outcomes import refuse, subjects, why_unchanged
from gridweb.commands.submitting import classic_exits
from gridweb.jobs.progress import HoldKind
from gridweb.language.errors import Denied
from gridweb.language.option_sources import BadValue
from gridweb.services import control
from gridweb.services.targets import Outcome, Target

KINDS: dict[str, HoldKind] = {"u": "user_hold", "o": "operator_hold", "s": "system_hold"}
FLAGS = Flag("-h", "u|o|s", "any of the user's (the default), the operator's and the system's hold"), TASKS, USERS
UNKNOWN, NO_ROLE, NOT_OWNER = 3, 10, 18  # Grid Engine's exit codes


def parse_kinds(letters: str) -> list[HoldKind]:
    if not set(letters) <= {*KINDS, ","}:
        raise BadValue(f'Unknown hold list "{letters}" specified to -h option')
    return [kind for letter, kind in KINDS.items() if letter in letters]


def run_command(call: Call, on: bool) -> None:
    arguments = Arguments(call.sent.argv, FLAGS, operands=True)
    targets, users = chosen_jobs(arguments)
    with classic_exits(call, "qhold" if on else "qrls"):
        kinds = parse_kinds(arguments.text("-h") or "u")
        try:
            for outcome in change_holds(call, targets, users, kinds, on):
                refuse(call, why_unchanged(call, outcome, users), NOT_OWNER if outcome.effect == "denied" else UNKNOWN)
        except Denied as refusal:
            refuse(call, refusal.message, NO_ROLE)


def change_holds(
    call: Call, targets: Sequence[Target], users: list[str], kinds: list[HoldKind], on: bool
) -> list[Outcome]:
    """Tells what changed, and returns the refusals."""
    outcomes = control.set_holds(call.caller, targets, users, kinds, on)
    for outcome in outcomes:
        for subject in subjects(outcome) if outcome.effect == "changed" else ():
            call.say(f"modified hold of {subject}")
    return [outcome for outcome in outcomes if outcome.refusal]

"""Setting and releasing holds, for qhold, qrls and qalter -h."""

from collections.abc import Sequence

from gridweb.commands.arguments import TASKS, USERS, Arguments, Flag, chosen_jobs
from gridweb.commands.call import Call
from gridweb.commands.outcomes import refuse_change, subjects
from gridweb.jobs.progress import HoldKind
from gridweb.language.errors import Invalid
from gridweb.services import control
from gridweb.services.targets import Outcome, Target

KINDS: dict[str, HoldKind] = {"u": "user_hold", "o": "operator_hold", "s": "system_hold"}
FLAGS = Flag("-h", "u|o|s", "any of the user's (the default), the operator's and the system's hold"), TASKS, USERS


def parse_kinds(letters: str) -> list[HoldKind]:
    if not set(letters) <= {*KINDS, ","}:
        raise Invalid(f'Unknown hold list "{letters}" specified to -h option')
    return [kind for letter, kind in KINDS.items() if letter in letters]


def run_command(call: Call, on: bool) -> None:
    arguments = Arguments(call.sent.argv, FLAGS, operands=True)
    targets, users = chosen_jobs(arguments)
    for outcome in change_holds(call, targets, users, parse_kinds(arguments.text("-h") or "u"), on):
        refuse_change(call, outcome, users)


def change_holds(
    call: Call, targets: Sequence[Target], users: list[str], kinds: list[HoldKind], on: bool
) -> list[Outcome]:
    """Tells what changed, and returns the refusals."""
    outcomes = control.set_holds(call.caller, targets, users, kinds, on)
    for outcome in outcomes:
        for subject in subjects(outcome) if outcome.effect == "changed" else ():
            call.say(f"modified hold of {subject}")
    return [outcome for outcome in outcomes if outcome.refusal]

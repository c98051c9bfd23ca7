"""qrdel: deletes advance reservations, and their jobs."""

from gridweb.commands.arguments import OPERAND, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.qrstat import owned_by
from gridweb.language.errors import Invalid, NotFound
from gridweb.scheduler.selection import select_names
from gridweb.services import advance

FLAGS = (Flag("-u", "user,user", "only reservations of these users; with none named, all of theirs"),)
USAGE = usage("qrdel [options] reservation...", FLAGS, "A reservation is an id, or a name or pattern of your own.")


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS, operands=True)
    references, users = arguments.entries(OPERAND), arguments.entries("-u")
    if not references and not users:
        raise Invalid("error: name an advance reservation, or its owner with -u")
    ids: list[int] = []
    for reference in references or ["*"]:
        by_id = reference.isdigit()
        among = owned_by(call, users or ["*" if by_id else call.caller.name])
        found = [each.id for each in among if select_names([str(each.id) if by_id else each.name], reference)]
        if not found:
            raise NotFound(f'denied: advance_reservation "{reference}" does not exist')
        ids += found
    advance.delete(call.caller, ids)
    call.stdout += (f"{call.caller.name} has deleted advance_reservation {id}" for id in dict.fromkeys(ids))

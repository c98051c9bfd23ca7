"""qrsub: asks for an advance reservation."""

from collections import deque
from typing import Any

from gridweb.commands.arguments import usage
from gridweb.commands.call import Call
from gridweb.commands.submitting import surroundings
from gridweb.language.errors import Invalid
from gridweb.language.option_sources import Reader, gather
from gridweb.language.option_values import parse_list, parse_moment
from gridweb.language.options import OPTIONS, Option
from gridweb.language.typed import convert
from gridweb.language.values import parse_time
from gridweb.services import advance

OWN = (
    Option("-a", "date_time", "start at [[CC]YY]MMDDhhmm[.SS]; by default now"),
    Option("-d", "time", "last this long"),
    Option("-e", "date_time", "end then"),
    Option("-hosts", "host,@group", "a maintenance window: all slots of these hosts"),
    Option("-N", "name", "the reservation's name"),
    Option("-u", "user,@list,!user", "who may use it; by default you alone"),
)
AS_FOR_JOBS = "-A", "-l", "-masterq", "-pe", "-q"
TABLE = {option.flag: option for option in (*OWN, *(OPTIONS[flag] for flag in AS_FOR_JOBS))}
USAGE = usage("qrsub [options]", TABLE.values(), "Give -d or -e. Jobs use the reservation with qsub -ar ID.")


def run(call: Call) -> None:
    words = deque(call.sent.argv)
    settings = Reader(call.file, TABLE).command_line(words)
    if words:
        raise Invalid(f'error: invalid option argument "{words[0][:80]}"; -help alone lists the options')
    fields: dict[str, Any] = gather(
        [[each for each in settings if each.flag in AS_FOR_JOBS]], surroundings(call)
    ).fields
    for flag, (text, *_), _ in settings:
        if flag in ("-a", "-e"):
            fields["start" if flag == "-a" else "end"] = parse_moment(text, call.zone)
        elif flag == "-d":
            fields["duration"] = parse_time(text)
        elif flag == "-N":
            fields["name"] = text
        elif flag in ("-u", "-hosts"):
            fields.setdefault("users" if flag == "-u" else "hosts", []).extend(parse_list(text))
    reservation = advance.reserve(call.caller, convert(fields, advance.AdvanceRequest))
    call.say(f"Your advance reservation {reservation.id} has been granted")
    if reservation.warning:
        call.stderr.append(reservation.warning)

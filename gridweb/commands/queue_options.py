"""The options with which qstat and qselect choose queue instances."""

from gridweb.commands.arguments import Arguments, Flag
from gridweb.language.errors import Refusal
from gridweb.language.option_values import parse_resources
from gridweb.services import listing
from gridweb.services.listing import STATE_LETTERS, QueueFilter
from gridweb.services.queues import QueueInfo

FLAGS = (
    Flag("-l", "name[=value]...", "only queues that offer these resources"),
    Flag("-pe", "pe...", "only queues with one of these parallel environments"),
    Flag("-q", "queue...", "only these queues: names, queue@host, queue@@group or patterns"),
    Flag("-qs", "states", f"only queues in one of these states: {STATE_LETTERS}"),
    Flag("-U", "user...", "only queues that one of these users may use"),
)


def chosen_queues(arguments: Arguments, in_any_state: bool = False) -> list[QueueInfo]:
    wanted = QueueFilter(
        queues=arguments.entries("-q"),
        pes=arguments.entries("-pe"),
        users=arguments.entries("-U"),
        states="" if in_any_state else "".join(arguments.entries("-qs")),
    )
    try:
        wanted.resources = parse_resources(arguments.text("-l")) if "-l" in arguments else {}
        return listing.select_queues(wanted)
    except Refusal as refusal:
        raise Refusal(f"error: {refusal.message}") from None

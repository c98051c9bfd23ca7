"""qselect: lists queue instances by name."""

from gridweb.commands import queue_options
from gridweb.commands.arguments import JSON, Arguments, usage
from gridweb.commands.call import Call
from gridweb.commands.formats import as_json

FLAGS = *queue_options.FLAGS, JSON
USAGE = usage("qselect [options]", FLAGS, "It exits with 1 if no queue instance passes.")


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS)
    names = [info.name for info in queue_options.chosen_queues(arguments)]
    call.stdout += [as_json(names)] if "-json" in arguments else names
    call.status = 0 if names else 1

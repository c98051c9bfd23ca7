"""qrls: releases held jobs."""

from gridweb.commands import holds
from gridweb.commands.arguments import JOB_LIST, usage
from gridweb.commands.call import Call

USAGE = usage("qrls [options] job...", holds.FLAGS, JOB_LIST)


def run(call: Call) -> None:
    holds.run_command(call, on=False)

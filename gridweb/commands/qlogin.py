"""qlogin: starts a login shell as a job."""

from gridweb.commands import qrsh
from gridweb.commands.arguments import usage
from gridweb.commands.call import Call

TABLE = {flag: option for flag, option in qrsh.TABLE.items() if flag not in ("-b", "-inherit", "-noshell", "-shell")}
USAGE = usage("qlogin [options]", TABLE.values(), "A job that cannot start at once is given up, unless -now n.")


def run(call: Call) -> None:
    qrsh.run(call, TABLE, "qlogin")

"""The words of checkpointing that a job and a checkpoint environment share."""

import signal

from gridweb.language.errors import Invalid

OCCASIONS = "smxr"  # its host shuts down, periodically, it is suspended, its host is silent
NEVER = "n"
BY_SIGNAL = "userdefined", "transparent"
RESTARTED_BY_COMMAND = "hibernator", "cpr", "cray-ckpt"
INTERFACES = (*BY_SIGNAL, "application-level", *RESTARTED_BY_COMMAND)


def check_occasions(text: str) -> None:
    if set(text) - set(OCCASIONS + NEVER):
        raise Invalid(f'"{text}" may hold only the letters s, m, x, r and n')


def check_signal(text: str) -> None:
    known = {name.removeprefix("SIG") for name in signal.Signals.__members__} | set(map(str, range(1, signal.NSIG)))
    if text.upper().removeprefix("SIG") not in known:
        raise Invalid(f'"{text}" is not a signal, like USR2 or 12')

"""Changes the configuration of a cluster in this process."""

from support.cluster import ROOT
from support.commands import command


def qconf(*arguments, **files):
    answer = command("qconf", *arguments, caller=ROOT, files=files)
    assert answer.status == 0, answer.err
    return answer.out


def with_values(text, **values):
    lines = text.replace("\\\n", "").splitlines()
    kept = [line for line in lines if line.partition(" ")[0] not in values]
    return "\n".join([*kept, *(f"{key} {value}" for key, value in values.items()), ""])


def set_global(**values):
    qconf("-Mconf", "global", **{"global": with_values(qconf("-sconf"), **values)})

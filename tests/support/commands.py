"""Runs q-commands in this process, with the test standing in for the front end."""

from typing import NamedTuple

from gridweb.commands import views
from gridweb.commands.call import Call, Invocation, Need, Unreadable, Verdict
from support.cluster import ALICE

ENVIRONMENT = {"HOME": "/home/alice", "PATH": "/bin", "COLOUR": "red"}


class Answer(NamedTuple):
    out: str
    err: str
    status: int
    resume: str | None
    needs: list[str]  # what the command asked the front end for

    def rows(self, *columns):
        """Some columns of each job in a listing."""
        lines = (line.split() for line in self.out.splitlines())
        return [" ".join(words[column] for column in columns) for words in lines if words and words[0].isdigit()]

    def values(self, separator=":"):
        """Of `key: value` lines."""
        pairs = (line.partition(separator) for line in self.out.splitlines())
        return {key: value.strip() for key, _, value in pairs}


def command(line, *more, caller=ALICE, files=None, stdin="", **fields):
    """`line` is split at blanks; `more` are arguments as they are."""
    name, *argv = *line.split(), *more
    files, needs = files or {}, []
    unasked = {path: text for path, text in files.items() if ".sge_" in path}
    fields = {"cwd": "/work", "env": {"HOME": ENVIRONMENT["HOME"]}, "zone": "UTC"} | fields
    sent = Invocation(argv, files=unasked, **fields)
    while True:
        call = Call(caller, sent)
        try:
            views.run(name, call)
        except Need as need:
            needs.append(need.what)
            if need.what == "file":
                sent.files[need.text] = files.get(need.text, Unreadable("No such file or directory"))
            elif need.what == "stdin":
                sent.stdin = stdin
            elif need.what == "jsv":
                sent.verdicts.append(Verdict(["RESULT STATE ACCEPT"], "", ""))
            else:
                sent.env, sent.whole_env = dict(ENVIRONMENT), True
        else:
            return Answer("\n".join(call.stdout), "\n".join(call.stderr), call.status, call.resume, needs)

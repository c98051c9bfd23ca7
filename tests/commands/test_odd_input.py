"""Whatever is typed, a command answers or refuses, and what it stored can be listed."""

import random
import re

import pytest

from gridweb.commands import views
from support.cluster import ALICE, ROOT
from support.commands import command

VALUES = (
    *("y", "n", "0", "1", "2", "2.1", "2.1-9:0", "-1", "9" * 30, "²", "1-3", "3,7", "u", "c", "t", "hd", "a", "NONE"),
    *("*", "[", "(", "a|!", "all.q", "all.q@", "@@", "*@node1", "mpi", "h_rt=1", "h=(", "slots=inf", "mt=1e99", "="),
    *("", " ", ",", "{0}", "%s", "'", "a\nb", "\udcff", "x\udcff=1", "<&>", "999912312359", "000001010000", "--"),
)


@pytest.mark.parametrize("name", [name for name in views.COMMANDS if name != "qconf"])
def test_no_words_crash_a_command(played, name):
    played.submit(), played.submit(tasks="1-20"), played.submit()
    played.settle()
    played.end(1)
    chance, flags = random.Random(name), re.findall(r"^ +\[(\S+?)([] ])", command(name, "-help").out, re.MULTILINE)
    last = {"qsub": ["-b", "y", "true"], **{each: ["3"] for each in ("qalter", "qresub", "qhold", "qrls")}}.get(
        name, []
    )
    for _ in range(300):
        words = []
        for flag, then in chance.sample(flags, chance.randint(1, 2)):
            words += flag, *chance.choices(VALUES, k=(then == " ") + (chance.random() < 0.1))
        command(name, *words, *last, caller=chance.choice([ALICE, ROOT]))
    for listing in "qstat -u * -r", "qstat -j *", "qstat -j * -xml", "qstat -j * -json":
        answer = command(listing)
        assert answer.status == 0 or "do not exist" in answer.err

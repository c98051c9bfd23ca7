"""docs/differences.md is true, and with it every option of Grid Engine's commands is accounted for."""

import re
import time
from pathlib import Path

import pytest

from gridweb.cluster.kinds import KINDS
from gridweb.commands import views
from gridweb.dispatch import nice_values
from gridweb.language.errors import Refusal
from gridweb.services import configuration, jobs, sharing
from gridweb_client import front
from support.cluster import ALICE, BOB, ROOT, configure
from support.commands import command
from support.settings import qconf, with_values

TESTS = Path(__file__).parents[1]
PAGE = (TESTS.parent / "docs" / "differences.md").read_text()
SUBMIT = """-@ -a -ac -ar -A -b -binding -c -ckpt -clear -cwd -C -dc -display -dl -e -hard -h -hold_jid -hold_jid_ad -i
    -inherit -j -js -jsv -l -m -M -masterq -notify -now -N -noshell -nostdin -o -ot -P -p -pe -pty -q -R -r -sc -shell
    -soft -sync -S -t -tc -terse -u -v -verbose -verify -V -w -wd"""
GRID_ENGINE = {
    **dict.fromkeys(("qsub", "qalter", "qrsh"), SUBMIT),
    **dict.fromkeys(("qhold", "qrls"), "-h -u"),
    "qstat": "-explain -ext -f -F -g -j -l -ne -ncb -pe -pri -q -qs -r -s -t -U -u -urg -xml -dj -dq",
    "qdel": "-f -t -u",
    "qmod": """-c -cj -cq -d -e -f -r -rj -rq -s -sj -sq -us -usj -usq --clear --clearjob --clearqueue --disable
        --enable --force --reschedule --reschedulejob --reschedulequeue --suspend --suspendjob --suspendqueue
        --unsuspend --unsuspendjob --unsuspendqueue""",
    "qhost": "-F -h -j -l -ncb -q -u -xml",
    "qacct": "-ar -A -b -d -e -f -g -h -j -l -m -o -u -pe -q -slots -t -P -D -E",
    "qselect": "-l -pe -q -qs -U",
    "qquota": "-h -l -u -P -pe -q -xml",
    "qrsub": "-a -A -ckpt -d -e -he -l -m -M -masterq -now -N -w -pe -q -u",
    "qrstat": "-ar -explain -u -xml",
    "qrdel": "-f -u",
    "qconf": """-Aattr -Acal -Ackpt -Aconf -Ae -Ahgrp -Arqs -Ap -Aprj -Aq -Au -Dattr -Mattr -Mc -Mcal -Mckpt -Mconf -Me
        -Mhgrp -Mrqs -Mp -Mprj -Mq -Msconf -Mstree -Mu -Muser -Rattr -aattr -acal -ackpt -aconf -ae -ah -ahgrp -arqs -am
        -ao -ap -at -aprj -aq -as -astnode -astree -Astree -au -Auser -auser -bonsai -clearusage -cq -dattr -dcal -dckpt
        -dconf -de -dh -dhgrp -drqs -dm -do -dp -dprj -dq -ds -dstnode -dstree -du -dul -duser -km -ks -ke -kej -kt -kec
        -mattr -mc -mcal -mckpt -mconf -me -mhgrp -mrqs -mp -mprj -mq -msconf -mstnode -mstree -mu -muser -purge -rattr
        -rsstnode -sc -scal -scall -sckpt -sckptl -sconf -sconfl -sds -se -sel -secl -sh -shgrp -shgrpl -shgrp_tree
        -shgrp_resolved -srqs -srqsl -sm -so -sobjl -sp -spl -sprj -sprjl -sq -sql -ss -ssconf -sstnode -sstree -sst
        -sss -su -sul -suser -suserl -tsm""",
}


def section(title):
    return PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def table(title):
    return [line.strip("| ").split(" | ") for line in section(title).splitlines() if line.startswith("| ")][1:]


REFUSED = [(row[0].strip("`"), each) for row in table("Refused options") for each in re.findall("`(.+?)`", row[1])]


@pytest.mark.parametrize("name", GRID_ENGINE)
def test_an_option_is_in_the_help_unless_the_page_lists_it(played, name):
    offered = set(re.findall(r"(?:\[|\s(?=--))(-[-\w@]+)", command(f"{name} -help").out))
    assert set(GRID_ENGINE[name].split()) - offered == {each for of, each in REFUSED if of == name and " " not in each}


def test_a_listed_option_is_refused_by_name(played):
    played.submit()
    for name, option in REFUSED:
        answer = command(f"{name} {option}", *["1"] * (name != "qconf"), caller=ROOT)
        assert answer.status and any(word in answer.err for word in option.split()[:2]), (name, option)


def test_the_listed_commands_are_not_there():
    assert not set(re.findall("`(.+?)`", section("Commands that are not there"))) & set(views.COMMANDS)


def submitted(line, *more, **given):
    job = command(f"qsub -terse {line}", *more, **{"stdin": "true"} | given).out
    return jobs.get_job(ALICE, int(job.partition(".")[0])).spec


def after(*lines):
    """What the last command answers. The manager gives the lines that start with #, and a lone dot is a cycle."""

    def answer(played):
        for line in lines:
            said = played.settle() if line == "." else command(line.lstrip("#"), caller=ROOT if "#" in line else ALICE)
        return said

    return answer


def says(words, *lines):
    return lambda played: words in "".join(after(*lines)(played)[:2])


def refuses(kind, objects, words):
    def check(played):
        with pytest.raises(Refusal, match=words):
            configuration.create(ROOT, KINDS[kind], objects)
        return True

    return check


def groups_that_disagree(played):
    configuration.create(ROOT, KINDS["host-groups"], {"@a": {"hostlist": "node1"}, "@b": {"hostlist": "node1"}})
    lines = "#qconf -mattr queue seq_no 1 all.q@@a", "#qconf -mattr queue seq_no 2 all.q@@b"
    return says("@b", *lines)(played) and after(lines[1])(played).status


def maximum_memory(played):
    after(JOB, ".")(played)
    played.end(1, exit_status=0, usage={"ru_maxrss": 2048})
    return command("qacct -j 1").values(" ")["ru_maxrss"] == "2.000MB"


def load_sensors_value(played):
    played.node1.report(load={"mem_free": 1.0, "swap_free": 1.0})
    return command("qsub -w e -l swap_free=1G -b y true").status == 0


def automatic_users(played):
    played.submit()
    return not configuration.list_objects(KINDS["users"])


def share_tickets_of_one_behind(played):
    qconf("-astnode", "/default=1")
    qconf("-Msconf", "f", f=with_values(qconf("-ssconf"), weight_tickets_share=1000))
    used = played.submit()
    played.settle()
    played.end(used, exit_status=0, usage={"cpu": 1000})
    qconf("-mattr", "queue", "slots", "0", "all.q")
    waiting = played.submit(), played.submit(BOB)
    return sum(sharing.priority_of(played.job(job)).parts[-1].sources["share tree"] for job in waiting) > 1000


def nice_values_by_tickets(played):
    for tickets in 1000, 500:
        played.submit(ROOT, override_tickets=tickets, queues=["all.q@node1"])
    played.settle()
    return sorted(nice_values._by_tickets(time.time()).values()) == [0, 3]


def environment(interface="userdefined"):
    commands = "".join(f"{name}_command none\n" for name in ("ckpt", "migr", "restart", "clean"))
    qconf("-Ackpt", "f", f=f"ckpt_name app\ninterface {interface}\n{commands}ckpt_dir /tmp\nsignal none\nwhen s")
    return qconf("-sckpt", "app")


def lost_with_s(played):
    environment()
    after("#qconf -aattr queue ckpt_list app all.q", "qsub -ckpt app -b y true", ".")(played)
    played.end(1, failure="lost", reason="lost: its host died")
    return played.job(1).state == "waiting"


JOB = "qsub -b y true"
# For each row a check, or the names of conformance cases.
EVIDENCE = {
    "Scripts, request and configuration files": "job-crlf-script job-bom-script conf-crlf",
    "Variables and arguments": "job-exact-values",
    "The cluster's default options": lambda _: configure(sge_request="-A site") or submitted("").account == "site",
    "`sge_aliases`": lambda _: ".sge_aliases" not in front.DEFAULTS.values() and submitted("-cwd").workdir == "/work",
    "`host_aliases`": says("node1", "qhost -h Node1.example.org"),
    "`-v A='x,y'`": lambda _: submitted("-v A='x,y'").env == {"A": "x,y"},
    "`#` within quotes": lambda _: submitted("", stdin="#$ -v 'A=#'\ntrue").env == {"A": "#"},
    "`#$ -soft` on a line of its own": lambda _: submitted("", stdin="#$ -soft\n#$ -q all.q\n").soft_queues,
    "`-wd` with a relative path": lambda _: submitted("-wd out").workdir == "/work/out",
    "`-P NONE`, `-q NONE`, `-hold_jid NONE`": lambda _: (
        submitted("-P x -P NONE -q x -q NONE -hold_jid x -hold_jid NONE") == submitted("")
    ),
    "`-m b,e`": lambda _: submitted("-m b,e").mail_when == "be",
    "An option given twice": lambda _: command("qsub -terse -N a -N b -b y true")[:2] == ("1", ""),
    "A time in hexadecimal": says("not a time", "qsub -l h_rt=0x10 -b y true"),
    "`-w v`, `-w p`": says("Your job 1 ", "qsub -w v -b y true", "qsub -w p -b y true", JOB),
    "A value that only a load sensor reports": load_sensors_value,
    "Job names": "job-odd-names",
    "`qsub -sync y` on a deleted job; a refused `qmod`": "flow-truthful-exit",
    "`qmod -cj`": "flow-truthful-exit",
    "`qdel -f` by a user": says("has registered", JOB, ".", "qdel -f 1"),
    "`qhold` of an unknown task": lambda played: after("qsub -t 1-2 -b y true", "qhold 1.9")(played).status,
    "`qhold -u USER JOB`": lambda played: after(JOB, JOB, "qhold -u alice 2")(played).out == "modified hold of job 2",
    "`qhold -h o`, `qrls -h s` without the role": says("denied", JOB, "qrls -h s 1"),
    "More than 1,000 tasks changed at once": says("1.1-1001:1", "qsub -t 1-1001 -b y true", "qhold 1"),
    "`qalter -o`, `-v` and the like by a manager": lambda played: after(JOB, "#qalter -o /x 1")(played).status,
    "`qalter JOB --`": lambda played: after(f"{JOB} a", "qalter 1 --")(played) and not jobs.get_job(ALICE, 1).spec.args,
    "`-u @group`": says('not the group "@staff"', "qstat -u @staff"),
    "`qstat -q`, `-l`, `-pe`": says(" qw ", "qsub -l slots=99 -b y true", "qstat -q all.q"),
    "`qstat -j`": "flow-private",
    "`scheduling info:`": says("It is held", "qsub -h -b y true", "qstat -j 1"),
    "`-xml`": "job-odd-names",
    "`qacct`": "job-no-gap",
    "`ru_maxrss`": maximum_memory,
    "A hook that runs as root": "flow-hooks",
    "A parallel job under `seqno`": "incident-pe-multi-host-order",
    "A rescheduled parallel job": "incident-reschedule-tight",
    "`max_reservation` in a new cluster": lambda _: command("qconf -ssconf").values(" ")["max_reservation"] == "32",
    "`stckt` of a waiting job": share_tickets_of_one_behind,
    "[`reprioritize_interval`](checkpoints.md#nice-values-from-tickets)": nice_values_by_tickets,
    "[Checkpoint](checkpoints.md#when) letter `s`": lost_with_s,
    "`-c n` after `-ckpt`": lambda _: environment() and submitted("-ckpt app -c n") == submitted(""),
    "Checkpoint interface `cray-ckpt`": lambda _: "cray-ckpt" in environment("cray-ckpt"),
    "`enforce_user auto`": automatic_users,
    "Two groups that give a host different values": groups_that_disagree,
    "An unknown setting in a configuration": refuses("host-configurations", {"node1": {"colour": "red"}}, "colour"),
    "A user in two departments": refuses(
        "access-lists", {name: {"type": "DEPT", "entries": "x"} for name in "ab"}, "x"
    ),
    "`shell_start_mode script_from_stdin`": refuses(
        "queues", {"q": {"shell_start_mode": "script_from_stdin"}}, "stdin"
    ),
    "`qconf -dattr` on a setting that is no list": lambda played: (
        "node1" not in after("#qconf -dattr queue slots 4 all.q@node1", "qconf -sq all.q")(played).out
    ),
    "Keywords and lists in `qconf -s...`": says(
        "smp mpi", "#qconf -rattr queue pe_list smp,mpi all.q", "qconf -sq all.q"
    ),
}


def test_every_row_has_evidence_and_every_differing_case_a_row():
    assert [row[0] for row in table("Behaviour")] == list(EVIDENCE)
    named = {name for evidence in EVIDENCE.values() if isinstance(evidence, str) for name in evidence.split()}
    cases = TESTS / "conformance" / "cases"
    differing = {case.stem for case in cases.glob("*.sh") if "\n# differs:" in f"\n{case.read_text()}"}
    assert named == differing


@pytest.mark.parametrize("row", [row for row, evidence in EVIDENCE.items() if callable(evidence)])
def test_gridweb_behaves_as_the_row_says(played, row):
    assert EVIDENCE[row](played)

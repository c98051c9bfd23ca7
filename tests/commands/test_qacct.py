import json

import pytest

from support.cluster import BOB
from support.commands import command


@pytest.fixture
def finished(played):
    played.submit(name="array", tasks="1-4", queues=["all.q@node1"], account="budget", resources={"h_vmem": "1G"})
    played.submit(BOB, name="killed", queues=["all.q@node2"])
    played.settle()
    played.end(1, exit_status=3, usage={"cpu": 1.5, "ru_maxrss": 2048})
    played.end(2, signal=9, failure="limit", reason="killed: over h_rt")


def test_a_record_has_the_classic_fields(finished):
    record = command("qacct -j 1 -t 2").values(" ")
    assert [record[key] for key in ("taskid", "exit_status", "cpu", "ru_maxrss")] == ["2", "3", "1.500s", "2.000MB"]
    assert record["category"] == "-q all.q@node1 -l h_vmem=1G"


def test_the_reason_for_an_end_is_there_on_request(finished):
    record = command("qacct -j kill* -why").values(" ")
    assert (record["exit_status"].split(), record["reason"]) == (["137", "(Killed)"], "killed: over h_rt")
    assert "reason" not in command("qacct -j 2").values(" ")


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("-o bob", 1),
        ("-A budget", 4),
        ("-h node2.example.org", 1),
        ("-q a*@node1", 4),
        ("-q all.q@@allhosts", 5),
        ("-l h=node2", 1),
        ("-l arch=none", 0),
        ("-slots 1 -d 1 -E", 5),
        ("-e 200001010000", 0),
        ("-b 200001010000 -d 1", 0),
    ],
)
def test_filters_choose_records(finished, options, count):
    assert len(json.loads(command(f"qacct -json -j {options}").out)) == count


def test_sums_go_by_what_is_asked(finished):
    rows = [line.split() for line in command("qacct -o -h").out.splitlines()]
    assert [[*row[:2], row[5]] for row in rows if len(row) > 1] == [
        ["HOST", "OWNER", "CPU"],
        ["node1", "alice", "6.000"],
        ["node2", "bob", "0.000"],
    ]


@pytest.mark.parametrize("options", ["-j 9", "-j 1 -t 9", "-t 1", "-d x", "-b x", "-slots x", "-o \udcff", "-f file"])
def test_what_it_cannot_answer_fails(finished, options):
    answer = command(f"qacct {options}")
    assert (answer.out, answer.status) == ("", 1) and answer.err.startswith("error: ")

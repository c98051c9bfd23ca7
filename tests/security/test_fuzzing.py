"""Our own parsers read damaged text, or refuse it. The damage is seeded; GRIDWEB_EXAMPLES=5000 looks harder."""

import asyncio
import os
import random
import time
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import pytest

from gridweb.commands import arguments
from gridweb.dispatch.cycle import run_cycle
from gridweb.language import binding, option_values, paths, patterns, ranges, reporting, validation, values
from gridweb.language.configuration import calendars, quotas, share_tree, types
from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Refusal
from gridweb.language.hostnames import parse_host
from gridweb_agent import http11, wire
from support.cluster import ALICE, ROOT
from support.commands import command
from support.doors import api, bearer, token_of

ROUNDS = int(os.environ.get("GRIDWEB_EXAMPLES", "100"))
SAMPLES = Path(__file__).parents[1] / "configuration/samples"
SCRAPS = (
    *"\0\t\r\n \"'\\#$%&()*+,-./:;=?@[]^{|}~!²٣İ\ufeff\udcff\ud800\U0001f600",
    *("", "0", "-1", "1e999", "nan", "inf", "0x", "9" * 30, "9" * 5000, "NONE", "\\\n", "%s", "{0}", "[z-a]", "null"),
)
SCRIPT = """#!/bin/sh
#$ -N a -l h_rt=1:0:0,mem_free=2G -t 1-9:2 -tc 2 -o node1:/tmp/$JOB_ID -v A="b c",D -a 203001011200.30
#$ -hold_jid 1,a* -q all.q@node* -p -5 -m be -M a@b -binding linear:2:0,0 -ac k=v -soft -l arch=lx*|sol -js 4
true
"""
PARSERS = {
    "ranges": (lambda text: ranges.TaskSet.covering(ranges.parse_ranges(text)), "1-10:2,15,20-30"),
    "slots": (validation.parse_slots, "1,2-8,16-"),
    "expression": (lambda text: patterns.compile_expression(text)("node1"), "!(a*|node[0-9])&n?de*"),
    "number": (values.parse_number, "1.5G"),
    "time": (values.parse_time, "1:30:00"),
    "moment": (lambda text: option_values.parse_moment(text, UTC), "203001011200.30"),
    "resources": (option_values.parse_resources, 'h_rt=1,arch="a b",excl'),
    "variables": (lambda text: list(option_values.parse_variables(text)), "A=1,B='x,y',C"),
    "paths": (paths.parse_paths, "node1:/a,:b/c"),
    "host": (parse_host, "node1.example.org"),
    "binding": (binding.parse_binding, "pe explicit:0,1:1,0"),
    "targets": (arguments.parse_targets, "1.2-8:2,name*"),
    "reporting": (reporting.parse_reporting, "accounting=true flush_time=00:00:15 joblog=false"),
    "year": (calendars.parse_year, "1.3.2030-30.6.2030=6-20=suspended 24.12.2030"),
    "week": (calendars.parse_week, "mon-fri=6:30-20,22-23=off sat,sun=on"),
    "formula": (types.parse_formula, "np_load_avg*2-mem_free+0.5"),
    "quota": (quotas.parse_rule, "name a users {*,!@b} hosts @c to slots=$num_proc*2,h_vmem=4G"),
    "tree": (share_tree.read_tree, (SAMPLES / "share-tree").read_text()),
    "script": (lambda text: validation.checked(spec_from_fields({"script": text})), SCRIPT),
}
FILES = {
    "-Aq": "queue",
    "-Ae": "host",
    "-Ahgrp": "host-group",
    "-Ap": "pe",
    "-Au": "access-list",
    "-Aprj": "project",
    "-Auser": "user",
    "-Acal": "calendar",
    "-Ackpt": "checkpoint",
    "-Arqs": "quota-sets",
    "-Mc": "complexes",
    "-Astree": "share-tree",
    "-Mconf": "global",
    "-Msconf": "scheduler",
}


def damaged(text, rounds):
    chance = random.Random(text)
    for _ in range(rounds):
        spoilt = text
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randint(0, len(spoilt)), chance.randrange(len(text))
            scrap = chance.choice(SCRAPS) if chance.random() < 0.8 else text[other : other + chance.randint(1, 12)]
            spoilt = spoilt[:at] + scrap + spoilt[at + chance.choice([0, 0, 1, 3, 10]) :]
        yield spoilt


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_is_read_or_refused(name):
    parse, text = PARSERS[name]
    parse(text)
    for spoilt in damaged(text, 5 * ROUNDS):
        with suppress(Refusal):
            parse(spoilt)


@pytest.mark.parametrize("name", PARSERS)
def test_no_repetition_makes_a_parser_hang(name):
    """Work that grows with the square of this input takes minutes of processor time."""
    parse, text = PARSERS[name]
    for at in 0, len(text) // 2, len(text):
        for scrap in " ", "1", "(", "[", "*a", '"', "\\":
            began = time.thread_time()
            with suppress(Refusal):
                parse(text[:at] + scrap * 60_000 + "\1" + text[at:])
            assert time.thread_time() - began < 10, (at, scrap)


@pytest.mark.parametrize("flag", FILES)
def test_a_damaged_configuration_file_is_taken_or_refused(played, flag):
    """No agent and no timer is here to run or write what a file names, and no job is submitted to a verifier."""
    name, job = FILES[flag], played.submit()
    for spoilt in damaged((SAMPLES / name).read_text(), ROUNDS // 2):
        command("qconf", flag, name, caller=ROOT, files={name: spoilt})
    assert command(f"qstat -j {job}").status == 0


def test_a_damaged_script_is_submitted_or_refused(played):
    for spoilt in damaged(SCRIPT, 2 * ROUNDS):
        command("qsub", stdin=spoilt)
    played.settle()
    assert command("qstat -xml -r").status == 0


def test_no_body_from_a_user_or_a_host_makes_the_server_fail(played):
    played.submit(), played.submit(tasks="1-3")
    played.settle()
    end = wire.End(2.5, 1, failure="prolog", reason="why", usage={"cpu": 1.5})
    runs = [
        wire.RunReport(wire.RunKey(2, 1, 1), 1, wire.Start(1.5, "/o", "/e"), end),
        wire.RunReport(wire.RunKey(1, 1, 1)),
    ]
    host, alice = bearer(played.node1.credential), token_of(ALICE)
    for headers, path, message in (
        (host, "agent/reports", wire.Reports(runs, {"load_avg": 1.5, "arch": "a"}, {"b": "1"}, health="ill")),
        (host, "agent/orders", wire.Poll(1, "stamp")),
        (bearer(""), "agent/join", wire.JoinRequest("gw_secret", "node3", 2)),
        (host, "agent/files", wire.FileReply("id", b"data", 1, 4)),
        (alice, "jobs", {"script": "true", "tasks": "1-2", "env": {"A": "b"}, "priority": -1, "after": [1]}),
        (alice, "commands/qstat", {"argv": ["-u", "*"], "zone": "Asia/Tokyo", "utc_offset": 1, "cwd": "/a"}),
    ):
        for spoilt in "[" * 100_000, *damaged(wire.encode(message).decode(), 2 * ROUNDS):
            answer = api(headers, "POST", path, spoilt.encode(errors="backslashreplace"))
            assert answer.status_code < 500, spoilt
            assert b"the server failed" not in answer.content, spoilt
    for listing in "qhost -F", "qstat -f -u *", "qacct -j *", "qacct -o":
        answer = command(listing)
        assert answer.status == 0 or "not found" in answer.err


def test_an_agent_reads_a_damaged_request_or_drops_it():
    async def read(data):
        reader = asyncio.StreamReader()
        reader.feed_data(data), reader.feed_eof()
        return await http11.read_head(reader)

    request = "POST /api/v1/commands/qstat HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"
    with asyncio.Runner() as runner:
        assert runner.run(read(request.encode())).headers["content-length"] == "2"
        for spoilt in damaged(request, 5 * ROUNDS):
            with suppress(*http11.BROKEN):
                runner.run(read(spoilt.encode(errors="backslashreplace")))


@pytest.mark.parametrize("odd", ["\udcff", "\ud800", "\0"])
def test_bytes_that_are_no_text_in_any_part_of_a_report_make_nothing_fail(played, odd):
    job, host = played.submit(resources={"hostname": "node1"}), bearer(played.node1.credential)
    run_cycle()
    key = wire.RunKey(job, 1, 1)
    for report in (
        wire.Reports(load={odd: 1, "arch": odd}, global_load={odd: odd}, health=odd, gpus=[odd]),
        wire.Reports([wire.RunReport(key, 1, wire.Start(1, odd, odd, odd))]),
        wire.Reports([wire.RunReport(key, usage={odd: 1})]),
        wire.Reports([wire.RunReport(key, end=wire.End(2, failure="epilog", reason=odd))]),
    ):
        assert api(host, "POST", "agent/reports", report).status_code < 500, report
    assert [command(listing).status for listing in ("qhost -F", f"qacct -j {job}")] == [0, 0]

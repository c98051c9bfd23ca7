import os

import pytest

from gridweb_agent.wire import HostSettings


def load_report(host, holds):
    return host.eventually(lambda: [report for report in host.server.reports if report.load and holds(report)])[0]


def test_the_first_report_has_the_standard_load_values(node):
    load = node.server.reports[0].load
    assert load["arch"].startswith("lx-")
    assert load["num_proc"] == load["m_thread"] >= load["m_core"] == load["m_topology"].count("C")
    assert load["np_load_avg"] == load["load_medium"] / load["num_proc"]
    assert load["virtual_free"] == load["mem_free"] + load["swap_free"]
    assert load["mem_total"] == load["mem_free"] + load["mem_used"]
    assert 0 <= load["cpu"] <= 100


def test_load_reports_carry_the_usage_of_live_runs(host):
    host.server.settings = HostSettings("2", 0.1)
    host.start()
    run = host.submit("sleep 100")
    usage = host.report(run, lambda report: report.usage).usage
    assert usage["maxvmem"] >= usage["vmem"] > usage["rss"] > 0
    host.order(run, "kill")
    assert host.ended(run).usage["maxvmem"] == usage["maxvmem"]


def test_a_sensor_is_heard_beside_a_hung_a_dead_and_a_missing_one_until_it_is_removed(host):
    rows = r"begin\r\nNODE.example.org:heat:9:0\nglobal:seats:3\nother:cold:1\nrubbish\nend\n"
    good = host.program("good", f"while read -r line && [ \"$line\" != quit ]; do printf '{rows}'; done")
    sensors = [host.program("hung", "cat >/dev/null"), host.program("dead", "exit 1"), "/no/such/sensor", good]
    host.start()
    host.server.change(settings=HostSettings("2", 40, sensors))
    report = load_report(host, lambda report: "heat" in report.load)
    assert (report.load["heat"], report.global_load) == ("9:0", {"seats": "3"})
    assert "cold" not in report.load
    host.server.change(settings=HostSettings("3", 40), reports=[])
    load_report(host, lambda report: "heat" not in report.load)


@pytest.mark.parametrize(
    ("offset", "length", "data", "start"),
    [(0, 3, b"012", 0), (-2, 9, b"8\xff", 8), (-99, 1, b"0", 0), (99, 5, b"", 99)],
)
def test_a_piece_of_a_file_is_read(node, offset, length, data, start):
    (node.work / "digits").write_bytes(b"012345678\xff")
    reply = node.read(node.work / "digits", offset=offset, length=length)
    assert (reply.data, reply.offset, reply.size, reply.error) == (data, start, 10, None)


def test_only_regular_files_are_read(node):
    os.mkfifo(node.work / "fifo")
    assert "not a regular file" in node.read(node.work / "fifo").error
    assert "No such file" in node.read(node.work / "absent").error

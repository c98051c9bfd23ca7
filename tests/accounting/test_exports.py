import errno
import json
import os
from contextlib import suppress

import pytest

from gridweb.exports import appending, tasks
from gridweb.language.errors import Invalid
from gridweb.language.reporting import Reporting, parse_reporting
from gridweb.services import queues
from gridweb.services.alerts import list_alerts
from support.cluster import ROOT
from support.processes import eventually
from support.settings import qconf, set_global

ACCOUNTING, REPORTING, JSON = tasks.EXPORTS


@pytest.fixture
def settings(played, tmp_path, monkeypatch):
    for export in tasks.EXPORTS:
        monkeypatch.setattr(export, "_going", None)
    return Reporting(directory=str(tmp_path))


def run(played, **fields):
    job = played.submit(**fields)
    played.settle()
    played.end(job, exit_status=3, usage={"cpu": 1.5, "maxvmem": 2048})
    return job


def records(path):
    return [line.split(":") for line in path.read_text().splitlines() if line[0] != "#"]


def jobs_in(*paths):
    return [int(fields[5]) for path in paths for fields in records(path)]


def test_each_attempt_is_one_line_of_45_fields(played, settings, tmp_path):
    run(played, name="sweep", tasks="4", account="lab", resources={"arch": "lx*|a:b"})
    for export in ACCOUNTING, ACCOUNTING, JSON:
        export.flush(settings)
    (fields,) = records(tmp_path / "accounting")
    assert len(fields) == 45
    assert fields[2:7] + fields[11:13] == ["alice", "alice", "sweep", "1", "lab", "0", "3"]
    assert fields[34:37] + fields[39::3] == ["1", "4", "1.500000", "-l arch=lx*|a;b", "2048.000000"]
    assert json.loads((tmp_path / "accounting.jsonl").read_text())["name"] == "sweep"


def test_an_export_that_cannot_be_written_alerts_and_catches_up(played, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "BATCH", 3)
    settings = settings._replace(directory=str(tmp_path / "missing"))
    jobs = [run(played), run(played)]
    ACCOUNTING.flush(settings)
    assert "No such file or directory" in list_alerts(ROOT)[0].message
    (tmp_path / "missing").mkdir()
    ACCOUNTING.flush(settings)
    assert (jobs_in(tmp_path / "missing/accounting"), list_alerts(ROOT)) == (jobs, [])


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("trouble", [SystemExit(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_write_that_breaks_off_neither_loses_nor_doubles_a_line(played, settings, tmp_path, trouble, rotated):
    def break_off(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)
        raise trouble

    jobs = [run(played)]
    ACCOUNTING.flush(settings)
    jobs += [run(played), run(played)]
    with pytest.MonkeyPatch.context() as patch, suppress(SystemExit):
        patch.setattr(appending.os, "fsync", break_off)
        ACCOUNTING.flush(settings)
    if rotated:
        (tmp_path / "accounting").rename(tmp_path / "accounting.0")
    ACCOUNTING.flush(settings)
    assert jobs_in(*sorted(tmp_path.glob("accounting*"), reverse=True)) == jobs


def test_the_reporting_file_tells_jobs_consumables_queues_and_load(played, settings, tmp_path):
    settings = settings._replace(joblog=True)
    qconf("-mattr", "exechost", "complex_values", "slots=9", "global")
    qconf("-mattr", "exechost", "report_variables", "slots,num_proc", "global")
    first = played.submit(name="first", queues=["all.q@node1"], priority=-4)
    played.settle()
    REPORTING.flush(settings)
    run(played, queues=["all.q@node1"])
    played.end(first)
    queues.change_state(ROOT, ["all.q@node2"], "disable")
    REPORTING.flush(settings._replace(flush_time=1))  # which starts afresh, as after a restart

    def of_type(wanted):
        return [fields[2:] for fields in records(tmp_path / "reporting") if fields[1] == wanted]

    assert ":".join(of_type("new_job")[0][1:]) == "1:-1:NONE:first:alice:alice::defaultdepartment:sge:1020"
    log = [fields for fields in of_type("job_log") if fields[2] == "1"]
    assert [(fields[1], len(fields)) for fields in log] == [
        (w, 18) for w in ("pending", "sent", "delivered", "finished")
    ]
    assert [fields[5] for fields in of_type("acct")] == ["2", "1"]
    for kind, capacity in ("queue_consumable", 4), ("host_consumable", 9):
        assert [fields[-1] for fields in of_type(kind)] == [f"slots={used:f}={capacity:f}" for used in (1, 2, 1, 0)]
    assert [(fields[1], fields[-1]) for fields in of_type("queue")] == [("node2", "d")]
    assert of_type("host")[0][::3] == ["node1", "num_proc=4.000000"]


def test_the_timer_writes_what_is_switched_on_and_names_a_bad_parameter(played, settings, tmp_path):
    run(played)
    set_global(reporting_params=f"accounting=false JSON=true flush_time=0 directory={tmp_path}")
    tasks.write_exports()
    eventually(lambda: not JSON._thread.is_alive())
    assert ([path.name for path in tmp_path.iterdir()], list_alerts(ROOT)) == (["accounting.jsonl"], [])
    with pytest.raises(Invalid, match="colour"):
        parse_reporting("colour=red")

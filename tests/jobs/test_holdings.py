from gridweb.cluster.kinds.people import PROJECT
from gridweb.jobs import categories
from gridweb.jobs.holdings import Holdings
from gridweb.language.spec import Parallel
from gridweb.services import configuration
from support.cluster import ROOT
from support.statements import statements


def test_what_waits_and_runs_is_found_in_three_reads(played, monkeypatch):
    configuration.create(ROOT, PROJECT, {"wing": {}, "tail": {}})
    ended = played.submit(project="tail")
    played.submit(parallel=Parallel("mpi", 6))
    for size in range(1, 9):
        played.submit(project="wing", resources={"mem_free": f"{size}T"})
    played.settle()
    played.end(ended)
    monkeypatch.setattr(categories, "_demands", {})
    held = Holdings()
    with statements() as run:
        assert (held.projects(), held.resources(), held.checkpoints()) == ({"wing"}, {"mem_free"}, set())
        assert not any("jobs_run" in statement for statement in run)
        assert (held.running_queues(), held.running_hosts(), held.pes()) == ({"all.q"}, {"node1", "node2"}, {"mpi"})
    assert len(run) == 3

import json

import pytest

from gridweb.language.errors import Conflict, Denied, NotFound
from gridweb.services.inspection import inspect
from support import mpi
from support.cluster import ALICE, BOB
from support.processes import eventually


def test_only_a_running_job_of_ones_own_can_be_inspected(played):
    job = played.submit()
    with pytest.raises(Conflict, match="job 1 is not running"):
        inspect(ALICE, job)
    played.settle()
    with pytest.raises(Denied):
        inspect(BOB, job)
    with pytest.raises(NotFound, match="no task 2"):
        inspect(ALICE, job, 2)


def test_the_command_and_the_api_see_one_task_of_a_job_without_mpi(cluster):
    script = "mkfifo pipe$SGE_TASK_ID; sh -c 'cat pipe$0; : \033[2J' $SGE_TASK_ID; :"
    cluster.run("qconf", "-mattr", "queue", "slots", "2", "all.q")
    cluster.run("qconf", "-rattr", "queue", "load_thresholds", "NONE", "all.q")
    cluster.run("qsub", "-cwd", "-S", "/bin/sh", "-t", "1-2", stdin=script)
    said = eventually(
        lambda: "cat pipe2" in (text := cluster.run("gridweb", "inspect", "1.2", check=False).stdout) and text, 120
    )
    assert said.startswith("The job has no MPI ranks.\n")
    assert "pipe1" not in said
    assert "\033" not in said
    with cluster.api() as api:
        (host,) = api.get("jobs/1/inspection?task=2").json()["hosts"]
        assert [process["depth"] for process in host["processes"]] == [0, 1, 2]
        assert api.get("jobs/2/inspection").status_code == 404
    for wrong in "one", "1.0":
        assert "is not a job's id" in cluster.run("gridweb", "inspect", wrong, check=False).stderr


@mpi.needs_tracing
def test_a_deadlock_on_one_host_is_found_through_shared_memory(cluster):
    mpi.start_locally(cluster, "waitall")
    mpi.check_hang(lambda: json.loads(cluster.run("gridweb", "inspect", "--json", 1).stdout), "waitall")
    send = "    send to 2, tag 411, 4 bytes, MPI_COMM_WORLD\n"
    eventually(lambda: send in cluster.run("gridweb", "inspect", 1).stdout, 180)  # each look may miss a rank

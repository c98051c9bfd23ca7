import os
import subprocess

from dask_jobqueue import SGECluster
from distributed import Client
from grid import LINGER, lingering, records, was_killed

cluster = SGECluster(
    cores=2,
    processes=1,
    memory="2GB",
    queue="all.q",
    project="science",
    resource_spec="mem_free=100M",
    walltime="00:20:00",
    log_directory="logs",
    job_extra_directives=["-pe smp 2"],
    scheduler_options={"host": "node1", "dashboard_address": None},
)
cluster.scale(jobs=2)
with cluster, Client(cluster) as client:
    client.wait_for_workers(2, timeout=400)
    jobs = set(client.run(lambda: os.environ["JOB_ID"]).values())
    assert len(jobs) == 2
    assert client.submit(sum, client.map(lambda number: number * number, range(4))).result() == 14
    assert isinstance(client.submit(lambda: 1 / 0).exception(), ZeroDivisionError)
    slow = client.submit(subprocess.run, LINGER, shell=True, cwd=os.getcwd())
    job = lingering()
assert job in jobs
assert was_killed(job)
assert {(record["project"], record["slots"]) for job in jobs for record in records(job)} == {("science", "2")}

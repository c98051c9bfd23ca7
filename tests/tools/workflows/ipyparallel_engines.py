import os

import ipyparallel
from grid import LINGER, lingering, records, was_killed
from traitlets.config import Config

os.environ["IPYTHONDIR"] = os.path.abspath("ipython")
patient = Config()
patient.EngineLauncher.engine_args = ["--IPEngine.timeout=400"]
patient.ControllerLauncher.connection_info_timeout = 400
cluster = ipyparallel.Cluster(controller="sge", engines="sge", n=2, controller_ip="*", config=patient)
cluster.start_cluster_sync()
client = cluster.connect_client_sync(timeout=400)
client.wait_for_engines(2, timeout=400, interactive=False)

assert sorted(client[:].apply_sync(os.getenv, "SGE_TASK_ID")) == ["1", "2"]
assert sum(client.load_balanced_view().map_sync(lambda number: number * number, range(4))) == 14
assert client[0].apply_async(lambda: 1 / 0).exception().ename == "ZeroDivisionError"

client[0].apply_async(os.system, f"cd {os.getcwd()}; {LINGER}")
engines, controller = lingering(), cluster.controller.job_id
client.close()
cluster.stop_cluster_sync()
assert [record["exit_status"].split()[0] for record in records(engines)] == ["137", "137"]
assert was_killed(controller)

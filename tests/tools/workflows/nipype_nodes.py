import os
import threading
from pathlib import Path

from grid import LINGER, call, eventually, lingering, was_killed
from nipype import Function, MapNode, Node, Workflow


def square(number):
    return number * number


def total(squares, directory):
    import os

    with open(f"{directory}/total.new", "w") as file:
        file.write(f"{sum(squares)} {os.environ['JOB_NAME']}")
    os.rename(f"{directory}/total.new", f"{directory}/total")


def shell(command, directory):
    import subprocess

    subprocess.run(command, shell=True, cwd=directory, check=True)


def node(name, function, **inputs):
    made = Node(Function(function=function), name)
    made.inputs.trait_set(directory=os.getcwd(), **inputs)
    return made


def workflow(name, *nodes):
    made = Workflow(name, os.getcwd())
    made.config["execution"] = {"poll_sleep_duration": 1, "job_finished_timeout": 2, "crashfile_format": "txt"}
    made.add_nodes(nodes)
    return made


def failure_of(flow):
    try:
        flow.run("SGE", {"qsub_args": "-l h_rt=0:20:0"})
    except Exception as error:
        return error


def summing(name):
    squares = MapNode(Function(function=square), ["number"], "squares")
    squares.inputs.number = [2, 3]
    flow = workflow(name)
    flow.connect(squares, "out", node("total", total), "squares")
    return flow


assert failure_of(summing("sums")) is None
assert Path("total").read_text() == "13 total.sums.user1"

assert isinstance(failure_of(workflow("bad", node("broken", shell, command="exit 3"))), RuntimeError)
assert "exit status 3" in next(Path().glob("crash-*broken*")).read_text()

# nipype never deletes a job itself. It notices one that was deleted, though its report of that fails too.
threading.Thread(target=lambda: call("qdel", lingering()), daemon=True).start()
assert failure_of(workflow("cancelled", node("slow", shell, command=LINGER)))
assert was_killed(lingering())

# This plugin submits the whole graph at once, with -hold_jid.
os.unlink("total")
summing("graph").run("SGEGraph")
eventually(Path("total").exists)
assert Path("total").read_text().startswith("13 ")

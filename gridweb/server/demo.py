"""`gridweb demo`: a simulated cluster, with made-up users who keep it busy."""

import logging
import random
import threading
import time
from typing import Any

from gridweb.accounts.caller import Caller
from gridweb.cluster.kinds.hosts import COMPLEX, HOST, HOST_GROUP
from gridweb.cluster.kinds.people import PROJECT
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, SCHEDULER
from gridweb.language.errors import Refusal
from gridweb.language.spec import JobSpec, Parallel
from gridweb.services import configuration, control, jobs, queues, submission
from gridweb.services.targets import Target
from gridweb_agent.wire import Account

NODES = [f"node{number:02}" for number in range(1, 25)]
GPU_NODES = [f"gpu{number}" for number in range(1, 5)]
USERS = "genomics", "climate", "vision"
PROJECTS = "atlas", "storms"
BACKLOG, PAUSE_SECONDS = 60, 1.5
WORK: dict[str, dict[str, Any]] = {
    "align": {"tasks": "1-80", "resources": {"mem_free": "2G"}},
    "sweep": {"tasks": "1-300", "max_running": 40},
    "forecast": {"parallel": Parallel("mpi", 48), "queues": ["all.q"]},
    "assemble": {"parallel": Parallel("smp", 8), "resources": {"mem_free": "6G"}},
    "train": {"resources": {"gpu": 2}, "queues": ["gpu.q"]},
    "solve": {"resources": {"licence": 1}},
    "report": {"after": ["align"]},
    "plot": {"resources": {"h_rt": "0:10:0"}},
}

log = logging.getLogger(__name__)


def start(admin: Caller) -> None:
    _configure(admin)
    users = [Caller(Account(name, uid, name, uid), admin.host) for uid, name in enumerate(USERS, 5000)]
    chance = random.Random()
    submission.submit(admin, [_job("too-big", 60, resources={"mem_free": "2T"}), _job("draft", 60, hold=True)])
    for _ in range(BACKLOG // 2):
        _submit_one(chance, [admin, *users])
    threading.Thread(target=_keep_busy, args=(chance, admin, users), name="demo", daemon=True).start()


def _configure(admin: Caller) -> None:
    counted = {"relop": "<=", "requestable": "YES", "default": "0"}
    gpu, licence = {"type": "RSMAP", "consumable": "HOST"}, {"type": "INT", "consumable": "JOB"}
    configuration.create(
        admin, COMPLEX, {"gpu": counted | gpu | {"shortcut": "gpu"}, "licence": counted | licence | {"shortcut": "lic"}}
    )
    configuration.create(admin, PROJECT, {name: {} for name in PROJECTS})
    configuration.create(admin, HOST, {name: {"complex_values": "gpu=4(0-3)"} for name in GPU_NODES})
    configuration.update(admin, HOST, "global", {"complex_values": "licence=3"})
    configuration.create(admin, HOST_GROUP, {"@gpus": {"hostlist": GPU_NODES}})
    configuration.update(admin, HOST_GROUP, "@allhosts", {"hostlist": NODES})
    configuration.update(admin, QUEUE, "all.q", {"slots": 16})
    configuration.create(admin, QUEUE, {"gpu.q": {"hostlist": ["@gpus"], "slots": 8, "seq_no": 10}})
    configuration.update(admin, GLOBAL, "global", {"qmaster_params": "SIMULATE_EXECDS=true"})
    configuration.update(admin, SCHEDULER, "scheduler", {"queue_sort_method": "seqno"})
    queues.change_state(admin, [f"*@{NODES[-1]}"], "disable", "a fan is being replaced")


def _job(name: str, seconds: int, **fields: Any) -> JobSpec:
    return JobSpec(script='#!/bin/sh\nsleep "$1"\n', args=[str(seconds)], name=name, **fields)


def _submit_one(chance: random.Random, users: list[Caller]) -> None:
    name = chance.choice(list(WORK))
    spec = _job(name, chance.randint(5, 45), project=chance.choice([None, *PROJECTS]), **WORK[name])
    submission.submit(chance.choice(users), [spec])


def _keep_busy(chance: random.Random, admin: Caller, users: list[Caller]) -> None:
    while True:
        time.sleep(PAUSE_SECONDS)
        try:
            theirs = jobs.unfinished_jobs(USERS).jobs
            if len(theirs) < BACKLOG:
                _submit_one(chance, [admin, *users])
            if theirs and chance.random() < 0.05:
                control.delete(admin, [Target(str(chance.choice(theirs).id))])
        except Refusal as refusal:  # a visitor has changed the configuration under them
            log.info("a made-up user was refused: %s", refusal)

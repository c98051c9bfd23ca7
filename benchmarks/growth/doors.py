"""Every q-command and every REST endpoint, on a full cluster with a backlog and a history."""

import re

from gridweb_agent.wire import COMMANDS
from growth.trial import LONG_JOB, SLOTS, Trial

LOOKING_COMMANDS = (
    *(f"qstat {flags}".strip() for flags in ("", "-u *", "-u * -s r", "-u * -f", "-u * -F", "-u * -r", "-u * -ext")),
    *(f"qstat {flags}" for flags in ("-u * -xml", "-u * -json", "-u * -pri", "-u * -q *@sim1", "-u nobody", "-g c")),
    *("qstat -j {waiting}", "qstat -j {real}", "qstat -j {waiting} -xml", "qstat -j", "qstat -f -explain a"),
    *("qhost", "qhost -j", "qhost -q", "qhost -F", "qhost -xml", "qhost -h sim1", "qselect", "qquota -u *"),
    *("qacct", "qacct -j 1", "qconf -sel", "qconf -se sim1", "qconf -sq all.q", "qconf -shgrp_resolved @simulated"),
    *("qsub -w v -b y true", "qalter -w v {waiting}", "qrstat"),
)
LOOKING_PATHS = (
    *("accounting?limit=100", "accounting/totals", "advance-reservations", "alerts", "changes", "changes/1"),
    *("config-files", "consumables", "diagnosis", "directories", "events?timeout=0", "host-credentials", "hosts"),
    *("hosts/sim1", "jobs", "jobs/{waiting}", "jobs/{waiting}/priority", "jobs/1/wait", "jobs/{real}/output"),
    *(f"jobs/{{real}}/{part}" for part in ("dependencies", "history", "parallel-tasks", "runs", "tasks", "usage")),
    *("jobs/{real}/tasks/1", "me", "overview", "queues", "queues/all.q/instances", "queues/drains", "shells"),
    *("scheduler/backlog", "scheduler/cycles", "sharing/quotas", "sharing/tree"),
    *("templates", "terminals", "tokens", "usage/cluster", "usage/daily", "users/disabled"),
    *("config/global", "config/scheduler", "config/share-tree", "config/hosts", "config/queues"),
)
# The other kinds of configuration go through the same code.
CONFIGURED = {"hosts": "extra", "projects": "extra", "queues": "extra.q"}


def doors(trial: Trial, hosts: int) -> None:
    """every command and endpoint; for each host, 8 jobs run, 20 wait and 100 have finished"""
    trial.names = {**trial.clusters.fill(trial.cluster, (SLOTS + 20) * hosts, 100 * hosts)}
    trial.start(hosts)
    trial.send("POST config/quota-sets", {"name": "people", "enabled": True, "limit": "users {*} to slots=99999"})
    for played in "node1", "node2":  # which made the history, and will answer no more
        trial.do("POST host-credentials/revoke", {"host": played})
    trial.start_agent()
    trial.until(lambda: int(trial.run("qstat -g c -q all.q").split("\n")[2].split()[2]) >= SLOTS * hosts)
    trial.names["waiting"] = trial.submit([LONG_JOB])[0]
    trial.names["real"] = trial.run("qsub -terse -N real -cwd -q real.q -b y sleep 3000").strip()
    trial.wait_for("real", "running")
    trial.until(lambda: not trial.run("qstat -u * -s r").count(" t  "))
    trial.look(*LOOKING_COMMANDS, *(f"GET {path}" for path in LOOKING_PATHS))
    trial.look_at_forecasts()
    for change in _change_jobs, _change_cluster, _change_configuration, _change_accounts:
        for _ in range(3):
            change(trial)
    _enter_job(trial)
    _name_the_untimed(trial)
    trial.do("qdel -f -u * *")


def _change_jobs(trial: Trial) -> None:
    trial.names["job"] = trial.do("qsub -terse -l h_rt=24:0:0 -b y sleep 86400").strip()
    trial.names["copy"] = trial.do("qresub {job}").split()[2]
    for line in "qhold {job}", "qrls {job}", "qalter -N other {job}", "qdel {job} {copy}", "qmod -sj {real}":
        trial.do(line)
    for line in "qmod -usj {real}", "qsub -sync y -cwd -q real.q -b y true", "qrsh -q real.q true":
        trial.do(line)
    job = trial.names["job"] = trial.do("POST jobs", LONG_JOB).json()["id"]
    for question in "preview", "slips", "to-options":
        trial.do(f"POST jobs/{question}", LONG_JOB)
    trial.do("POST jobs/from-options", {"options": "-l h_rt=1:0:0"})
    trial.do("PATCH jobs/{job}", {"name": "other"})
    trial.do("POST jobs/{job}/resubmit", {})
    trial.do("POST jobs/actions", {"action": "hold", "jobs": [job]})
    trial.do("DELETE jobs/{job}")
    trial.do("PUT templates/mine", LONG_JOB)
    trial.do("GET templates/mine")
    trial.do("DELETE templates/mine")


def _change_cluster(trial: Trial) -> None:
    for line in "qmod -d all.q@sim1", "qmod -e all.q@sim1", "qmod -d all.q", "qmod -e all.q":
        trial.do(line)
    for action in "disable", "enable":
        trial.do("POST queues/actions", {"action": action, "queues": ["all.q@sim1"]})
    trial.names["booked"] = re.findall(r"\d+", trial.do("qrsub -a 206001010000 -d 1:0:0 -pe mpi 16"))[0]
    trial.do("qrdel {booked}")
    trial.names["booked"] = trial.do("POST advance-reservations", {"start": 2.8e9, "duration": 3600}).json()["id"]
    for line in "DELETE advance-reservations/{booked}", "DELETE sharing/usage", "DELETE alerts":
        trial.do(line)


def _change_configuration(trial: Trial) -> None:
    for kind, name in CONFIGURED.items():
        trial.do(f"POST config/{kind}", {"name": name})
        trial.do(f"PUT config/{kind}/{name}", trial.do(f"GET config/{kind}/{name}").json())
        trial.do(f"DELETE config/{kind}/{name}")
    trial.do("PATCH config/global", {"max_jobs": 1_000_000})
    trial.do("PUT config/global", trial.send("GET config/global").json() | {"max_jobs": 0})
    trial.do("PATCH config/hosts/sim1", {"complex_values": "slots=8"})
    trial.names["change"] = trial.send("GET changes?limit=1").json()["results"][0]["id"]
    trial.do("POST changes/{change}/revert")
    trial.do("qconf -mattr queue seq_no 1 all.q")
    trial.do("qconf -mattr queue seq_no 0 all.q")
    trial.time("qstat -j {waiting} after that", trial.run, "qstat -j {waiting}")
    trial.do("POST config-files", trial.send("GET config-files").json())


def _change_accounts(trial: Trial) -> None:
    trial.names["token"] = trial.do("POST tokens", {"label": "extra"}).json()["id"]
    trial.do("DELETE tokens/{token}")
    trial.do("POST sign-in-links")
    trial.do("POST hosts/join-tokens", {})
    trial.do("POST passwords", {"password": "correct horse battery"})
    for action in "disable", "enable":
        trial.do("POST users/actions", {"action": action, "user": "bob"})


def _enter_job(trial: Trial) -> None:
    trial.time("qlogin -q real.q", lambda: trial.cluster.run("qlogin", "-q", "real.q", stdin="exit\n"))
    trial.send("PATCH config/global", {"qmaster_params": "NONE"})  # no shell is opened while hosts are simulated
    stream = trial.do("POST jobs/{real}/shells", {}).json()["stream"]
    trial.do("POST streams", {"stream": stream, "hang_up": True})
    trial.do("GET jobs/{real}/inspection")


def _name_the_untimed(trial: Trial) -> None:
    timed = [label.partition("?")[0] for label in trial.figures()]
    missing = set(COMMANDS) - {label.split()[0] for label in timed}
    for path, methods in trial.send("GET schema").json()["paths"].items():
        pattern = re.sub(r"config/[\w-]+", "config/[^/]+", re.sub(r"{\w+}", "[^/]+", path.removeprefix("/api/v1/")))
        for line in (f"{method.upper()} {pattern}" for method in methods):
            if not any(re.fullmatch(line, label) for label in timed):
                missing.add(f"{line.split()[0]} {path}")
    if missing:
        print("not timed:", ", ".join(sorted(missing)))

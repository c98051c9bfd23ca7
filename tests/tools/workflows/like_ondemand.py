"""The commands of Open OnDemand's sge adapter, and the elements that it reads."""

import os
import re
import time
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from grid import LINGER, call, eventually, exit_status, lingering, was_killed


def submit(script, options):
    said = call("qsub", *options.split(), stdin=f"#!/bin/bash\n{script}\n").stdout
    return re.search(r"Your job(?:-array)? ([0-9]+)", said)[1]


def listed(job, users="*"):
    jobs = ElementTree.fromstring(call("qstat", "-r", "-xml", "-u", users).stdout).iter("job_list")
    return next((each for each in jobs if each.findtext("JB_job_number") == job), None)


def detail(job):
    return ElementTree.fromstring(call("qstat", "-r", "-xml", "-j", job).stdout).find("djob_info")


def texts(element, *names):
    return [element.findtext(f".//{name}") for name in names]


def is_recent(seconds):
    return abs(time.time() - seconds) < 3600


here, past = os.getcwd(), time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() - 5))
options = f"-h -r yes -v A=1 -v B=2 -V -wd {here} -M user1@localhost -m bea -N ood -e {here}/err -o {here}/out"
job = submit(f"echo $A$B; {LINGER}", f"{options} -q all.q -p -5 -a {past} -l h_rt=00:20:00 -P science -pe smp 2")

entry = listed(job, "user1,user2")
assert texts(entry, "JB_name", "JB_owner", "state", "slots", "hard_req_queue") == ["ood", "user1", "hqw", "2", "all.q"]
assert entry.find("hard_request[@name='h_rt']").text == "1200"
assert is_recent(datetime.fromisoformat(entry.findtext("JB_submission_time")).timestamp())
one = detail(job)
assert texts(one, "JB_job_name", "JB_project", "QR_name", "CE_name") == ["ood", "science", "all.q", "h_rt"]
assert texts(one, "JB_stdout_path_list//PN_path", "JB_pe_range//RN_min") == [f"{here}/out", "2"]
assert texts(one, "CE_stringval") in (["1200"], ["00:20:00"])
assert is_recent(int(one.findtext(".//JB_submission_time")))
assert one.find(".//JB_ja_tasks") is None

call("qrls", job)
assert (lingering(), Path("out").read_text()) == (job, "12\n")
eventually(lambda: listed(job).findtext("state") == "r")
assert is_recent(datetime.fromisoformat(listed(job).findtext("JAT_start_time")).timestamp())
running = detail(job).find(".//JB_ja_tasks")
assert is_recent(int(running.findtext(".//JAT_start_time")))
assert running.findtext(".//JAT_task_number") == "1"

array = submit("exit 3", f"-cwd -t 1-9:2 -a {time.localtime().tm_year + 1}01010000.00")
call("qhold", array)
assert texts(listed(array), "tasks", "state") == ["1-9:2", "hqw"]
assert texts(detail(array).find(".//task_id_range"), "RN_min", "RN_max", "RN_step") == ["1", "9", "2"]
call("qdel", array)
assert listed(array) is None
assert "unknown_jobs" in call("qstat", "-r", "-xml", "-j", array).stdout

# Its way to say "after that job". Son of Grid Engine refuses this.
follower = submit("exit 3", f"-cwd -hold_jid_ad {job}")
assert listed(follower).findtext("state") == "hqw"
call("qdel", job)
assert (was_killed(job), exit_status(follower)) == (True, 3)

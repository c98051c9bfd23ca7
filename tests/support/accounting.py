"""Lines of an accounting file."""

from gridweb.language.accounting import FIELDS

START = 1_700_000_000
USUAL = {"qname": "all.q", "hostname": "node1.example.org", "group": "staff", "owner": "ann", "job_name": "work"}
USUAL |= dict.fromkeys(("project", "granted_pe", "category", "pe_taskid"), "NONE")
USUAL |= {"account": "sge", "department": "defaultdepartment", "slots": 1, "iow": "0.000000"}


def line(job, submitted=0, waited=0, seconds=100, **fields):
    start = START + submitted + waited
    times = {"submission_time": START + submitted, "start_time": start, "end_time": start + seconds}
    values = USUAL | times | {"job_number": job, "ru_wallclock": seconds, "cpu": seconds} | fields
    return ":".join(str(values.get(name, 0)) for name in FIELDS) + ":0:0\n"

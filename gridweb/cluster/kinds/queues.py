"""Cluster queues, and the environments and calendars that they name."""

import re

from gridweb.cluster import models
from gridweb.cluster.description import Field, Kind, kept, section
from gridweb.cluster.kinds.people import BARRED_PROJECTS, BARRED_USERS, PROJECTS, USERS
from gridweb.language.checkpoints import INTERFACES, check_occasions, check_signal
from gridweb.language.configuration.calendars import parse_week, parse_year
from gridweb.language.configuration.lists import Capacities, Resources, Several, Subordinate
from gridweb.language.configuration.types import (
    MEMORY,
    SPAN,
    TIME,
    USER,
    Choice,
    Flag,
    HostOrGroup,
    Integer,
    Maybe,
    Name,
    Text,
)
from gridweb.language.errors import Invalid

MAX_SLOTS = 9_999_999
LIMITED = {
    "rt": (TIME, "wall-clock time"),
    "cpu": (TIME, "processor time"),
    "fsize": (MEMORY, "file size"),
    "data": (MEMORY, "data segment size"),
    "stack": (MEMORY, "stack size"),
    "core": (MEMORY, "core file size"),
    "rss": (MEMORY, "resident memory"),
    "vmem": (MEMORY, "virtual memory"),
}


def absolute(text: str) -> None:
    if not text.startswith("/"):
        raise Invalid(f'"{text}" is not an absolute path')


def processor_ranges(text: str) -> tuple[tuple[int, int], ...]:
    if text.upper() in ("UNDEFINED", "NONE"):
        return ()
    found = [re.fullmatch(r"([0-9]{1,7})(?:-([0-9]{1,7}))?", piece) for piece in re.split(r"[,\s]+", text)]
    ranges = tuple((int(piece[1]), int(piece[2] or piece[1])) for piece in found if piece)
    if len(ranges) < len(found) or any(low > high for low, high in ranges):
        raise Invalid(f'"{text}" is neither UNDEFINED nor processor numbers like 0-3,8')
    return ranges


COMMAND = Maybe()
START_MODE = Choice(("unix_behavior", "posix_compliant"))

QUEUE = Kind(
    "queues",
    "cluster queue",
    models.Queue,
    "A class of jobs, offered on a set of hosts.",
    name_key="qname",
    fields=(
        Field("hostlist", Several(HostOrGroup()), "NONE", "The hosts and @groups that each get an instance."),
        *section(
            "Scheduling",
            Field("seq_no", Integer(), "0", "Lower numbers fill first when queue_sort_method is seqno."),
            Field("load_thresholds", Resources(), "NONE", "Load beyond which no further job starts here."),
            Field("suspend_thresholds", Resources(), "NONE", "Load beyond which running jobs are suspended."),
            Field("nsuspend", Integer(), "1", "How many jobs each step of such suspension stops."),
            Field("suspend_interval", TIME, "00:05:00", "The time between those steps."),
            Field("priority", Integer(-20, 20), "0", "The nice value of jobs."),
            Field("min_cpu_interval", TIME, "00:05:00", "The least time between periodic checkpoints."),
            Field("processors", Text(processor_ranges), "UNDEFINED", "The processors that jobs run on, like 0-3,8."),
            Field("qtype", Several(Choice(("BATCH", "INTERACTIVE"))), "BATCH INTERACTIVE", "The sorts of job taken."),
            Field("ckpt_list", Several(Name("checkpoints")), "NONE", "The checkpoint environments offered."),
            Field("pe_list", Several(Name("pes")), "NONE", "The parallel environments offered."),
            Field("rerun", Flag(), "FALSE", "Whether a job that does not say may be run again after a failure."),
            Field("slots", Integer(0, MAX_SLOTS), "1", "How many slots each instance has."),
            per_host=True,
        ),
        *section(
            "Running jobs",
            Field("tmpdir", Text(absolute), "/tmp", "Where each job's private TMPDIR is made."),
            Field("shell", Text(absolute), "/bin/bash", "Runs a script that names no interpreter."),
            Field("prolog", COMMAND, "NONE", "Runs before each job, in place of the host's prolog."),
            Field("epilog", COMMAND, "NONE", "Runs after each job, in place of the host's epilog."),
            Field("shell_start_mode", START_MODE, "unix_behavior", "Only unix_behavior obeys a script's #! line."),
            Field("starter_method", COMMAND, "NONE", "Starts each job in place of the shell."),
            Field("suspend_method", COMMAND, "NONE", "The signal or command that suspends a job."),
            Field("resume_method", COMMAND, "NONE", "The signal or command that resumes a job."),
            Field("terminate_method", COMMAND, "NONE", "The signal or command that ends a job."),
            Field("notify", SPAN, "00:00:60", "How long the warning signal comes before the real one."),
            per_host=True,
        ),
        *section(
            "Access and resources",
            Field("owner_list", Several(USER), "NONE", "Users who may disable and suspend the queue."),
            USERS,
            BARRED_USERS,
            Field("subordinate_list", Several(Subordinate(), ","), "NONE", "Queues to suspend as this one fills."),
            Field("complex_values", Capacities(), "NONE", "The resources that each instance offers."),
            PROJECTS,
            BARRED_PROJECTS,
            Field("calendar", Maybe(Name("calendars")), "NONE", "Says when the queue is open."),
            Field("initial_state", Choice(("default", "enabled", "disabled")), "default", "How a new instance starts."),
            per_host=True,
        ),
        *section(
            "Limits",
            *(
                Field(f"{strength[0].lower()}_{name}", type, "INFINITY", f"{strength} limit on a job's {what}.")
                for name, (type, what) in LIMITED.items()
                for strength in ("Soft", "Hard")
            ),
            per_host=True,
        ),
    ),
)

PE = Kind(
    "pes",
    "parallel environment",
    models.ParallelEnvironment,
    "How the slots of a parallel job are spread over hosts.",
    name_key="pe_name",
    fields=(
        Field("slots", Integer(0, MAX_SLOTS), "0", "How many slots all its jobs may hold together."),
        USERS,
        BARRED_USERS,
        Field("start_proc_args", COMMAND, "NONE", "Runs on the master host before the job."),
        Field("stop_proc_args", COMMAND, "NONE", "Runs on the master host after the job."),
        Field(
            "allocation_rule",
            Choice(("$pe_slots", "$fill_up", "$round_robin"), Integer(1, MAX_SLOTS)),
            "$pe_slots",
            "All on one host, host after host, in turns, or this many on each.",
        ),
        Field("control_slaves", Flag(), "FALSE", "Whether tasks on other hosts start under the agent."),
        Field("job_is_first_task", Flag(), "TRUE", "Whether the job's script counts as one of its tasks."),
        Field("urgency_slots", Choice(("min", "max", "avg"), Integer()), "min", "What a slot range counts as."),
        Field("accounting_summary", Flag(), "FALSE", "Whether all tasks share one accounting record."),
        kept("qsort_args", Maybe(), "NONE", "A library function that orders the queues.", True),
    ),
)

HOOK = Maybe(none="none")

CHECKPOINT = Kind(
    "checkpoints",
    "checkpoint environment",
    models.Checkpoint,
    "How a job saves its state and starts again from it.",
    name_key="ckpt_name",
    fields=(
        Field("interface", Choice(INTERFACES), "userdefined", "The first two use the signal, the others the commands."),
        Field("ckpt_command", HOOK, "none", "Takes a checkpoint."),
        Field("migr_command", HOOK, "none", "Takes a checkpoint and ends the job, so that it can move."),
        Field("restart_command", HOOK, "none", "Starts the job from a checkpoint; not for application-level."),
        Field("clean_command", HOOK, "none", "Tidies up when the job has ended."),
        Field("ckpt_dir", HOOK, "/tmp", "Where checkpoints are kept."),
        Field("signal", Maybe(Text(check_signal), "none"), "none", "Asks the job to take a checkpoint."),
        Field(
            "when",
            Maybe(Text(check_occasions)),
            "sx",
            "After its host's shutdown (s), periodically (m), on suspension (x), when its host is silent (r).",
        ),
    ),
)

CALENDAR = Kind(
    "calendars",
    "calendar",
    models.Calendar,
    "The times at which queues are on, off or suspended.",
    name_key="calendar_name",
    fields=(
        Field(
            "year",
            Maybe(Text(parse_year)),
            "NONE",
            "States by date, like 24.12.2030-26.12.2030=off; they win over the week's.",
        ),
        Field("week", Maybe(Text(parse_week)), "NONE", "States by weekday and time, like mon-fri=6-20=suspended."),
    ),
)

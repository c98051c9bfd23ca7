"""The global, per-host and scheduler configurations."""

import re
from dataclasses import replace

from gridweb.cluster import models
from gridweb.cluster.description import Field, Kind, kept, section
from gridweb.cluster.kinds.people import BARRED_PROJECTS, BARRED_USERS, PROJECTS, USERS
from gridweb.cluster.kinds.queues import START_MODE, absolute
from gridweb.language.configuration.half_lives import USAGES, half_life_minutes
from gridweb.language.configuration.lists import Accounts, Pairs, Resources, Several, parse_parameters
from gridweb.language.configuration.types import (
    PERIOD,
    SPAN,
    TIME,
    Choice,
    Flag,
    Formula,
    HostName,
    Integer,
    Maybe,
    Name,
    Real,
    Text,
)
from gridweb.language.directives import check_defaults
from gridweb.language.errors import Invalid
from gridweb.language.reporting import parse_reporting
from gridweb.language.values import parse_bool, parse_time

SWITCHES = ("SIMULATE_EXECDS", "FORBID_RESCHEDULE", "FORBID_APPERROR", "MONITOR", "PROFILE")


def switched_on(text: str | None) -> frozenset[str]:
    """Which of the parameters that have effect are on in a list such as qmaster_params."""
    parameters = parse_parameters(text or "")
    return frozenset(name for name in SWITCHES if parse_bool(parameters.get(name, "false")))


def jsv_timeout(text: str | None) -> float:
    return parse_time(parse_parameters(text or "").get("JSV_TIMEOUT", "10"))


def reserve_after(text: str | None) -> float:
    return parse_time(parse_parameters(text or "").get("RESERVE_AFTER", "0:10:00"))


def nice_range(text: str | None) -> tuple[int, int]:
    """Of the jobs with the most and with the fewest tickets. Grid Engine has -999 for the default, and 20 for 19."""
    given = {name: value for name, value in parse_parameters(text or "").items() if value != "-999"}
    best, worst = (
        min(Integer(-20, 20).parse(given.get(name, default)), 19)
        for name, default in (("PTF_MAX_PRIORITY", "0"), ("PTF_MIN_PRIORITY", "19"))
    )
    return best, max(best, worst)


def parameters(text: str) -> None:
    switched_on(text)
    jsv_timeout(text)
    reserve_after(text)


def hierarchy(text: str) -> None:
    if not re.fullmatch("[OFS]+", text) or len(set(text)) < len(text):
        raise Invalid(f'"{text}" must hold the letters O, F and S, each at most once')


def job_info(text: str) -> None:
    if not re.fullmatch(r"true|false|job_list\s+[0-9][-0-9,:\s]*", text, re.IGNORECASE):
        raise Invalid(f'"{text}" is none of true, false and job_list with job ids')


def in_lower_case(field: Field, of: str) -> Field:
    return replace(field, type=Several(Name(of), ",", "none"))


WORDS = Maybe(none="none")
PARAMETERS = Maybe(Text(parameters), "none")
FLAG = Flag(("false", "true"))

GLOBAL_FIELDS = (
    *section(
        "Hosts",
        kept("execd_spool_dir", WORDS, "/var/spool/gridengine/execd", "An agent uses its own data directory."),
        kept("mailer", WORDS, "/usr/bin/mail", "The program that sends mail."),
        kept("xterm", WORDS, "/usr/bin/xterm", "The terminal program of qsh."),
        Field("load_sensor", Several(Text(), ",", "none"), "none", "Programs that report more load values."),
        Field("prolog", WORDS, "none", "Runs before each job, unless its queue has a prolog."),
        Field("epilog", WORDS, "none", "Runs after each job, unless its queue has an epilog."),
        kept("shell_start_mode", START_MODE, "unix_behavior", "The queue's shell_start_mode decides."),
        Field("login_shells", Several(Text(), ",", "none"), "bash,sh,ksh,csh,tcsh", "These start as login shells."),
    ),
    *section(
        "Who may submit",
        Field("min_uid", Integer(), "0", "The lowest user id that may submit."),
        Field("min_gid", Integer(), "0", "The lowest primary group id that may submit."),
        in_lower_case(USERS, "access-lists"),
        in_lower_case(BARRED_USERS, "access-lists"),
        in_lower_case(PROJECTS, "projects"),
        in_lower_case(BARRED_PROJECTS, "projects"),
        Field("enforce_project", FLAG, "false", "Whether every job needs a project."),
        Field("enforce_user", Choice(("auto", "true", "false")), "auto", "If true, only configured users may submit."),
    ),
    *section(
        "Daemons",
        Field("load_report_time", PERIOD, "00:00:40", "How often a host reports its load."),
        Field("max_unheard", PERIOD, "00:05:00", "After this much silence a host gets no new jobs."),
        Field("reschedule_unknown", SPAN, "00:00:00", "So long after that its rerunnable jobs move; 0 is never."),
        Field(
            "loglevel", Choice(("log_err", "log_warning", "log_info", "log_debug")), "log_warning", "What is logged."
        ),
        Field("administrator_mail", WORDS, "none", "Who is mailed about alerts."),
        Field("set_token_cmd", WORDS, "none", "Gives a job its credentials, before anything else runs."),
        Field("clear_token_cmd", WORDS, "none", "Removes them, however the job has ended.", optional=True),
        kept("pag_cmd", WORDS, "none", "Starts a job in an AFS authentication group.", True),
        Field("token_extend_time", Maybe(TIME, "none"), "none", "How long credentials last; they are renewed in time."),
        kept("shepherd_cmd", WORDS, "none", "A replacement for the shepherd.", True),
        Field(
            "qmaster_params",
            PARAMETERS,
            "none",
            "SIMULATE_EXECDS, JSV_TIMEOUT, FORBID_RESCHEDULE and FORBID_APPERROR have effect; the rest is kept.",
        ),
        Field(
            "execd_params",
            Maybe(Text(nice_range), "none"),
            "none",
            "Only PTF_MAX_PRIORITY and PTF_MIN_PRIORITY have effect.",
        ),
        Field(
            "reporting_params",
            Maybe(Text(parse_reporting), "none"),
            "accounting=true reporting=false flush_time=00:00:15 joblog=false sharelog=00:00:00",
            "Which accounting files are written, and how often. qacct needs none.",
        ),
        Field("finished_jobs", Integer(), "100", "How many finished jobs qstat -s z lists."),
        Field(
            "keep_history_days",
            Integer(),
            "0",
            "When finished jobs are deleted; 0 is never. Totals stay.",
            optional=True,
        ),
        kept("gid_range", WORDS, "20000-20100", "A job's processes are found without a group id."),
    ),
    *section(
        "Broken hosts",
        Field(
            "health_check",
            Maybe(Text(absolute), "none"),
            "none",
            "While this fails, its host takes no jobs.",
            optional=True,
        ),
        Field("health_check_interval", PERIOD, "00:05:00", "The pause between two health checks.", optional=True),
        Field(
            "health_check_timeout", PERIOD, "00:01:00", "A health check that takes longer has failed.", optional=True
        ),
        Field(
            "max_start_failures",
            Integer(),
            "5",
            "So many failed starts in a row drain a host; 0 is no limit.",
            optional=True,
        ),
    ),
    *section(
        "Interactive jobs",
        *(
            kept(f"{program}_{end}", WORDS, "builtin", f"The {what} of {program} sessions.")
            for program in ("qlogin", "rlogin", "rsh")
            for end, what in (("command", "client"), ("daemon", "server"))
        ),
    ),
    *section(
        "Limits",
        Field("max_aj_instances", Integer(), "2000", "How many tasks of one array run at once; 0 is no limit."),
        Field("max_aj_tasks", Integer(), "75000", "How many tasks an array may have; 0 is no limit."),
        Field("max_u_jobs", Integer(), "0", "How many unfinished jobs one user may have; 0 is no limit."),
        Field("max_jobs", Integer(), "0", "How many unfinished jobs there may be; 0 is no limit."),
        Field("max_advance_reservations", Integer(), "0", "How many may exist; 0 is 1,000.", optional=True),
    ),
    *section(
        "Default options",
        Field(
            "sge_request",
            Maybe(Text(check_defaults), "none"),
            "none",
            "Submit options that every job starts from, like -l h_rt=24:0:0.",
            optional=True,
        ),
        Field("sge_qstat", WORDS, "none", "Options that every qstat starts from, like -u *.", optional=True),
    ),
    *section(
        "Automatic users",
        Field("auto_user_oticket", Integer(), "0", "Override tickets of a user who has no entry."),
        Field("auto_user_fshare", Integer(), "0", "Functional shares of a user who has no entry."),
        Field("auto_user_default_project", Maybe(Name("projects"), "none"), "none", "Such a user's project."),
        kept("auto_user_delete_time", TIME, "86400", "How long such a user's entry outlasts their jobs."),
    ),
    *section(
        "Other",
        kept("delegated_file_staging", FLAG, "false", "Whether DRMAA's file staging is offered.", True),
        Field("reprioritize", Flag(("0", "1")), "0", "Whether nice values follow tickets. Their interval sets it."),
        Field("jsv_url", WORDS, "none", "The verifier that sees every submission."),
        Field("jsv_allowed_mod", WORDS, "ac,h,i,e,o,j,M,N,p,w", "What qalter may change when there is a verifier."),
        kept("libjvm_path", WORDS, "none", "The Java library of Grid Engine's master.", optional=True),
        kept("additional_jvm_args", WORDS, "none", "Arguments for that Java machine.", optional=True),
    ),
)
SET_BY_HOSTS = {"load_sensor", "prolog", "epilog", "login_shells", "load_report_time", "loglevel", "execd_params"}
SET_BY_HOSTS |= {"set_token_cmd", "clear_token_cmd", "token_extend_time", "user_map", "reschedule_unknown"}
SET_BY_HOSTS |= {"health_check", "health_check_interval", "health_check_timeout", "max_start_failures"}
USER_MAP = Field("user_map", Accounts(), "NONE", "Users who have another account on this host, like ann=a123.", "Hosts")

GLOBAL = Kind(
    "global",
    "global configuration",
    models.GlobalConfiguration,
    "Settings of the whole cluster.",
    GLOBAL_FIELDS,
    name_key=None,
    permanent="global",
    single=True,
)

HOST_CONFIGURATION = Kind(
    "host-configurations",
    "host configuration",
    models.HostConfiguration,
    "The settings in which one host differs from the global configuration.",
    tuple(
        replace(
            field,
            optional=True,
            effective=field.name in SET_BY_HOSTS,
            misleading=field.misleading or (field.effective and field.name not in SET_BY_HOSTS),
        )
        for field in (*GLOBAL_FIELDS, USER_MAP)
    ),
    name_key=None,
    name_type=HostName(),
)

SCHEDULER = Kind(
    "scheduler",
    "scheduler configuration",
    models.SchedulerConfiguration,
    "How jobs are ranked and hosts are chosen.",
    name_key=None,
    permanent="scheduler",
    single=True,
    fields=(
        kept("algorithm", Choice(("default",)), "default", "There is only one."),
        Field("schedule_interval", PERIOD, "0:0:10", "How often a cycle runs when no event has started one."),
        Field("maxujobs", Integer(), "0", "How many jobs of one user run at once; 0 is no limit."),
        Field("queue_sort_method", Choice(("load", "seqno")), "load", "What decides first between queue instances."),
        Field("job_load_adjustments", Resources(), "np_load_avg=0.50", "Load that each new job is assumed to add."),
        Field("load_adjustment_decay_time", SPAN, "0:7:30", "How long that assumed load takes to fade."),
        Field("load_formula", Formula(), "np_load_avg", "The host for which this sum is lowest is preferred."),
        kept("schedd_job_info", Text(job_info), "true", "The reasons for waiting are always available."),
        kept("flush_submit_sec", Integer(), "1", "A submission always starts a cycle at once."),
        kept("flush_finish_sec", Integer(), "1", "A job's end always starts a cycle at once."),
        Field("params", PARAMETERS, "none", "Only MONITOR, PROFILE and RESERVE_AFTER have effect; the rest is kept."),
        *section(
            "Fair share",
            Field("reprioritize_interval", SPAN, "0:0:0", "How often nice values are set from tickets; 0 is never."),
            Field("halftime", Integer(-1), "168", "The hours in which past usage loses half its weight."),
            Field("usage_weight_list", Pairs(Choice(USAGES), Real()), "cpu=1,mem=0,io=0", "What counts as usage."),
            Field("compensation_factor", Real(), "5", "How far a share may be exceeded to catch up."),
            *(
                Field(f"weight_{what}", Real(), "0.25", f"The weight of a {what}'s functional shares.")
                for what in ("user", "project", "department", "job")
            ),
            Field("weight_tickets_functional", Integer(), "0", "The number of functional tickets."),
            Field("weight_tickets_share", Integer(), "0", "The number of share tree tickets."),
            Field("share_override_tickets", Flag(), "TRUE", "Whether jobs divide their owner's override tickets."),
            Field("share_functional_shares", Flag(), "TRUE", "Whether jobs divide their owner's functional shares."),
            Field(
                "max_functional_jobs_to_schedule",
                Integer(),
                "200",
                "How many waiting jobs show tickets by their place.",
            ),
            kept("report_pjob_tickets", Flag(), "TRUE", "Whether the tickets of waiting jobs are shown."),
            Field("max_pending_tasks_per_job", Integer(), "50", "How many tasks of an array count in that."),
            Field(
                "halflife_decay_list", Maybe(Text(half_life_minutes), "none"), "none", "In minutes, like cpu=60:io=0."
            ),
            Field("policy_hierarchy", Maybe(Text(hierarchy)), "OFS", "The order of the three ticket policies."),
        ),
        *section(
            "Priority",
            Field("weight_ticket", Real(), "0.01", "The weight of tickets in a job's priority."),
            Field("weight_waiting_time", Real(), "0", "The urgency that each second of waiting adds."),
            Field("weight_deadline", Real(), "3600000", "The urgency of a job whose deadline has come."),
            Field("weight_urgency", Real(), "0.1", "The weight of urgency in a job's priority."),
            Field("weight_priority", Real(), "1", "The weight of qsub -p in a job's priority."),
        ),
        *section(
            "Reservation",
            Field("max_reservation", Integer(), "32", "How many waiting jobs may reserve resources; 0 is none."),
            Field("default_duration", TIME, "INFINITY", "The run time assumed for a job that gives none."),
        ),
    ),
)

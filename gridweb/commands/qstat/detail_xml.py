"""qstat -j -xml. The tags and the numbers are those of Grid Engine's own job record."""

from collections.abc import Iterable, Iterator, Mapping

from gridweb.cluster.current import current
from gridweb.commands.formats import asked
from gridweb.commands.job_text import of_kind
from gridweb.commands.markup import DECLARATION, Node, document, render
from gridweb.jobs.checkpoints import occasions
from gridweb.jobs.rows import RunRow
from gridweb.language.binding import SLOTS, parse_binding
from gridweb.language.paths import parse_paths
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.language.validation import parse_slots
from gridweb.services.jobs import Job, runs_of

MAX_ERRORS = 100  # tasks of one job whose error is spelled out
CHECKPOINT_BITS = {"m": 1, "s": 2, "x": 4, "r": 16}
MAIL_BITS = {"a": 0x40000, "b": 0x80000, "e": 0x100000, "s": 0x400000}
VALUE_TYPES = "INT", "STRING", "TIME", "MEMORY", "BOOL", "CSTRING", "HOST", "DOUBLE", "RESTRING", "RSMAP"
CONSUMABLES = "NO", "YES", "JOB", "HOST"
BINDING_TYPES = {"pe": 1, "env": 2, "set": 3}
STATUSES = {"running": 128, "transferring": 512}
USAGE = "cpu", "mem", "io", "iow", "vmem", "maxvmem"


def errors(job: Job) -> list[tuple[int, str]]:
    """The tasks in the error state, each with its reason."""
    progress = job.row.progress
    tasks = progress.error.first(MAX_ERRORS)
    last = {task: runs[-1].outcome for task in tasks if (runs := runs_of(job.row.id, task=task))}
    return [
        (task, result.reason if (result := last.get(task)) and result.fate == "error" else progress.error_reason)
        for task in tasks
    ]


def jobs(found: list[tuple[Job, list[str]]]) -> Iterator[str]:
    elements = [("element", [node for node in _job(job) if node[1] not in (None, [])]) for job, _ in found]
    messages = _messages((reason, [job.row.id]) for job, reasons in found for reason in reasons)
    return document("detailed_job_info", render([("djob_info", elements), ("messages", [messages])], 1))


def unknown(names: list[str]) -> list[str]:
    return [DECLARATION, "<unknown_jobs >", *render((("ST_name", name) for name in names), 2), "</unknown_jobs>"]


def reasons(waiting: Mapping[str, list[int]]) -> Iterator[str]:
    return document("message", render([_messages(waiting.items())], 1))


def _messages(messages: Iterable[tuple[str, list[int]]]) -> Node:
    elements = [
        (
            "element",
            [
                ("MES_job_number_list", _list("ulong_sublist", "ULNG_value", ids)),
                ("MES_message_number", 0),
                ("MES_message", text),
            ],
        )
        for text, ids in messages
    ]
    return "element", [("SME_message_list", elements)]


def _list(item: str, tag: str, values: Iterable[object]) -> list[Node]:
    return [(item, [(tag, value)]) for value in values]


def _job(job: Job) -> Iterator[Node]:
    row, spec, owner = job.row, job.spec, job.submission.read_submitter()
    addresses = [address.partition("@") for address in spec.mail_to or [f"{owner.name}@{job.submission.host}"]]
    variables = {f"__SGE_PREFIX__O_{name}": value for name, value in spec.submit_env.items()} | spec.env
    tasks = parse_ranges(spec.tasks or "1")
    yield from {
        "JB_job_number": row.id,
        "JB_ar": 0,
        "JB_exec_file": f"job_scripts/{row.id}",
        "JB_submission_time": int(row.submitted_at),
        "JB_owner": owner.name,
        "JB_uid": owner.uid,
        "JB_group": owner.group,
        "JB_gid": owner.gid,
        "JB_account": spec.account,
        "JB_merge_stderr": spec.merge,
        "JB_mail_list": [("element", [("MR_user", user), ("MR_host", host)]) for user, _, host in addresses],
        "JB_project": row.demand.project,
        "JB_notify": spec.notify,
        "JB_job_name": row.name,
        "JB_stdout_path_list": _paths(spec.stdout),
        "JB_jobshare": spec.job_share,
        "JB_hard_resource_list": _resources(spec.resources),
        "JB_soft_resource_list": _resources(spec.soft_resources),
        "JB_hard_queue_list": _list("destin_ident_list", "QR_name", spec.queues),
        "JB_soft_queue_list": _list("destin_ident_list", "QR_name", spec.soft_queues),
        "JB_shell_list": _paths(spec.interpreter),
        "JB_env_list": _variables("job_sublist", variables),
        "JB_job_args": _list("element", "ST_name", spec.args),
        "JB_script_file": spec.command or spec.script_name,
        "JB_ja_tasks": [_run(run) for run in job.runs if run.ended_at is None] + list(map(_error, errors(job))),
        "JB_context": _variables("context_list", spec.context),
        "JB_cwd": spec.workdir,
        "JB_stderr_path_list": _paths(spec.stderr),
        **_dependencies(job),
        "JB_deadline": int(spec.deadline or 0),
        "JB_execution_time": int(spec.start_after or 0),
        "JB_checkpoint_name": spec.checkpoint,
        "JB_checkpoint_attr": sum(CHECKPOINT_BITS[letter] for letter in occasions(current(), spec)),
        "JB_checkpoint_interval": spec.checkpoint_interval,
        "JB_reserve": spec.reserve,
        "JB_mail_options": sum(MAIL_BITS[letter] for letter in set(spec.mail_when)),
        "JB_stdin_path_list": _paths(spec.stdin),
        "JB_priority": spec.priority + 1024,
        "JB_restart": {None: 0, True: 1, False: 2}[spec.rerun],
        "JB_verify": 0,
        "JB_script_size": 0,
        **_parallel(spec),
        "JB_override_tickets": spec.override_tickets,
        "JB_version": 0,
        "JB_ja_structure": [_range("task_id_range", piece.start, piece.stop - 1, piece.step) for piece in tasks],
        "JB_type": spec.immediate + 64 * bool(spec.command) + 128 * row.is_array + 256 * (not spec.use_shell),
        "JB_binding": _binding(spec.binding) if spec.binding else None,
        "JB_ja_task_concurrency": spec.max_running,
    }.items()


def _binding(text: str) -> list[Node]:
    binding = parse_binding(text)
    explicit = binding.strategy == "explicit"
    socket, core = binding.cores[0] if binding.cores and not explicit else (0, 0)
    fields: list[Node] = [
        ("BN_strategy", binding.strategy + "_automatic" * (not binding.cores)),
        ("BN_type", BINDING_TYPES[binding.instance]),
        ("BN_parameter_n", 0 if explicit else binding.count or SLOTS),
        ("BN_parameter_socket_offset", socket),
        ("BN_parameter_core_offset", core),
        ("BN_parameter_striding_step_size", binding.step if binding.strategy == "striding" else 0),
    ]
    if explicit:
        fields.append(("BN_parameter_explicit", text.split()[1]))
    return [("binding", fields)]


def _paths(text: str | None) -> list[Node]:
    return [
        ("path_list", [("PN_path", path), ("PN_host", host or ""), ("PN_file_host", ""), ("PN_file_staging", False)])
        for host, path in (parse_paths(text) if text else {}).items()
    ]


def _resources(requests: Mapping[str, object]) -> list[Node]:
    return [
        (
            "qstat_l_requests",
            [
                ("CE_name", name),
                ("CE_valtype", VALUE_TYPES.index(attribute.type) + 1 if attribute else 0),
                ("CE_stringval", text),
                ("CE_doubleval", f"{number:f}"),
                ("CE_consumable", CONSUMABLES.index(attribute.consumable) if attribute else 0),
            ],
        )
        for name, text, number, attribute in asked(requests, current().attributes)
    ]


def _variables(item: str, variables: Mapping[str, str]) -> list[Node]:
    return [(item, [("VA_variable", name), ("VA_value", value)]) for name, value in variables.items()]


def _range(item: str, first: int, last: int, step: int = 1) -> Node:
    return item, [("RN_min", first), ("RN_max", last), ("RN_step", step)]


def _run(run: RunRow) -> Node:
    used = run.usage
    scaled = [("scaled", [("UA_name", name), ("UA_value", f"{used.get(name, 0):f}")]) for name in USAGE]
    if run.bound_cores:
        scaled.insert(0, ("scaled", [("UA_name", f"binding_inuse!{run.bound_cores}"), ("UA_value", f"{0:f}")]))
    return "ulong_sublist", [
        ("JAT_status", STATUSES[run.state]),
        ("JAT_task_number", run.task),
        ("JAT_scaled_usage_list", scaled),
        ("JAT_start_time", int(run.started_at or run.dispatched_at)),
    ]


def _error(error: tuple[int, str]) -> Node:
    task, reason = error
    messages = [("ulong_sublist", [("QIM_type", 1), ("QIM_message", reason)])]
    return "ulong_sublist", [
        ("JAT_status", 0),
        ("JAT_task_number", task),
        ("JAT_message_list", messages),
        ("JAT_start_time", 0),
    ]


def _dependencies(job: Job) -> dict[str, list[Node]]:
    found = {}
    for name, kind, requested in ("jid", "end", job.spec.after), ("ja_ad", "tasks", job.spec.after_tasks):
        found[f"JB_{name}_predecessor_list"] = _list(
            "job_predecessors", "JRE_job_number", of_kind(job.predecessors, kind)
        )
        found[f"JB_{name}_successor_list"] = _list("ulong_sublist", "JRE_job_number", of_kind(job.successors, kind))
        found[f"JB_{name}_request_list"] = [
            ("element", [("JRE_job_number", 0), ("JRE_job_name", each)]) for each in requested
        ]
    return found


def _parallel(spec: JobSpec) -> dict[str, object]:
    if not spec.parallel:
        return {}
    return {
        "JB_pe": spec.parallel.name,
        "JB_pe_range": [_range("ranges", low, high) for low, high in parse_slots(str(spec.parallel.slots))],
        "JB_master_hard_queue_list": _list("destin_ident_list", "QR_name", spec.master_queues),
    }

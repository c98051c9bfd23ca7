"""One job as `key: value` lines, for qstat -j and qsub -verify."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo

from gridweb.cluster.current import current
from gridweb.commands.call import Call
from gridweb.commands.formats import asked, long_time, one_line, request_list, slot_ranges
from gridweb.jobs.checkpoints import occasions
from gridweb.jobs.predecessors import FIELDS as DEPENDENCIES
from gridweb.language.paths import parse_paths
from gridweb.language.spec import JobSpec
from gridweb.language.validation import parse_slots
from gridweb.services.submission import array_text
from gridweb_agent.wire import Account

Edges = Iterable[tuple[int, str]]  # jobs, each with its kind of dependency
KEY_WIDTH = 28
SUBMITTERS_KEYS = {
    "HOME": "sge_o_home",
    "LOGNAME": "sge_o_log_name",
    "PATH": "sge_o_path",
    "SHELL": "sge_o_shell",
    "TZ": "sge_o_tz",
    "WORKDIR": "sge_o_workdir",
    "HOST": "sge_o_host",
}
DEPENDENCY_KEYS = {"end": "jid", "tasks": "ja_ad", "success": "jid_ok", "failure": "jid_fail"}


def line(key: str, value: object) -> str:
    return f"{key + ':':{KEY_WIDTH - 1}} {one_line(str(value))}"


def describe_spec(call: Call, spec: JobSpec) -> list[str]:
    """A job that has not been submitted."""
    lines = [line("job_number", "unassigned"), *spec_lines(spec, call.caller.account, call.caller.host, call.zone)]
    return [*lines, "script_ptr:", spec.script] if spec.script else lines


def spec_lines(
    spec: JobSpec, owner: Account, host: str, zone: tzinfo, predecessors: Edges = (), successors: Edges = ()
) -> Iterator[str]:
    """What a job does not have is left out."""
    yield from _present({"deadline": None if spec.deadline is None else long_time(spec.deadline, zone)})
    yield from _present({"owner": owner.name, "uid": owner.uid, "group": owner.group, "gid": owner.gid})
    yield from _present({key: spec.submit_env.get(name) for name, key in SUBMITTERS_KEYS.items()})
    yield from _present(
        {
            "execution_time": long_time(spec.start_after, zone) if spec.start_after else None,
            "account": spec.account,
            "checkpoint_object": spec.checkpoint,
            "checkpoint_attr": spec.checkpoint and occasions(current(), spec),
            "checkpoint_interval": f"{spec.checkpoint_interval} seconds" if spec.checkpoint_interval else None,
            "cwd": spec.workdir,
            "stderr_path_list": _paths(spec.stderr),
            "reserve": "y" * spec.reserve,
            "merge": "y" * spec.merge,
            "hard resource_list": request_list(asked(spec.resources, current().attributes)),
            "soft resource_list": request_list(asked(spec.soft_resources, current().attributes)),
            "mail_options": "".join(sorted(spec.mail_when)),
            "mail_list": ",".join(spec.mail_to) or f"{owner.name}@{host}",
            "notify": str(spec.notify).upper(),
            "job_name": spec.name,
            "stdout_path_list": _paths(spec.stdout),
            "stdin_path_list": _paths(spec.stdin),
            "priority": spec.priority or None,
            "jobshare": spec.job_share,
            "hard_queue_list": ",".join(spec.queues),
            "soft_queue_list": ",".join(spec.soft_queues),
            "restart": None if spec.rerun is None else "y" if spec.rerun else "n",
            "shell_list": _paths(spec.interpreter, staging=""),
            "env_list": ",".join(f"{name}={value}" for name, value in spec.env.items()),
            "job_args": ",".join(spec.args),
            "master hard queue_list": ",".join(spec.master_queues),
            "script_file": spec.command or spec.script_name,
        }
    )
    if spec.parallel:
        yield f"parallel environment:  {spec.parallel.name} range: {slot_ranges(parse_slots(str(spec.parallel.slots)))}"
    yield from _dependencies(spec, predecessors, successors)
    yield from _present(
        {
            "project": spec.project,
            "oticket": spec.override_tickets or None,
            "ar_id": spec.advance_reservation,
            "job-array tasks": array_text(spec),
            "maximum concurrency": spec.max_running or None,
            "context": ",".join(f"{name}={value or 'NONE'}" for name, value in spec.context.items()),
            "binding": spec.binding or "NONE",
            "job_type": "binary" + ",noshell" * (not spec.use_shell) if spec.command else "NONE",
        }
    )


def _present(values: Mapping[str, object]) -> Iterator[str]:
    return (line(key, value) for key, value in values.items() if value not in (None, ""))


def _paths(text: str | None, staging: str = "NONE:") -> str:
    return ",".join(f"{host or 'NONE'}:{staging}{path}" for host, path in (parse_paths(text) if text else {}).items())


def _dependencies(spec: JobSpec, predecessors: Edges, successors: Edges) -> Iterator[str]:
    for kind, field in DEPENDENCIES.items():
        key, asked_for = DEPENDENCY_KEYS[kind], () if kind == "tasks" else getattr(spec, field)
        yield from _present(
            {
                f"{key}_predecessor_list (req)": ",".join(map(str, asked_for)),
                f"{key}_predecessor_list": ",".join(map(str, of_kind(predecessors, kind))),
                f"{key}_successor_list": ",".join(map(str, of_kind(successors, kind))),
            }
        )


def of_kind(edges: Edges, wanted: str) -> list[int]:
    return [other for other, kind in edges if kind == wanted]

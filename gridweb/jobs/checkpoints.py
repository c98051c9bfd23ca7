"""What a checkpoint environment means for a job's runs."""

from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.checkpoints import OCCASIONS
from gridweb.language.spec import JobSpec
from gridweb_agent.wire import CHECKPOINTS, End

FROM_CHECKPOINT = 2  # as RESTARTED has it


def occasions(configuration: Configuration, spec: JobSpec) -> str:
    """The job's -c letters take the place of its environment's. Asking for an interval asks for periodic ones."""
    environment = configuration.checkpoints.get(spec.checkpoint or "")
    if not environment:
        return ""
    letters = (spec.checkpoint_when or environment.when or "") + "m" * bool(spec.checkpoint_interval)
    return "".join(letter for letter in OCCASIONS if letter in letters)


def restart_level(job: JobRow, run: RunRow) -> int:
    """0 for a first run, 1 for a later one, and 2 if a command has taken a checkpoint of an earlier one."""
    if run.task not in job.progress.restarted:
        return 0
    earlier = rows.runs_where("job_id = %s AND task = %s", job.id, run.task) if job.demand.checkpoint else []
    return FROM_CHECKPOINT if any(CHECKPOINTS in each.usage for each in earlier) else 1


def outliving_host(run: RunRow, end: End) -> End:
    """With `s`, a run that its host reports lost, as after a reboot, goes on from its last checkpoint."""
    if end.failure != "lost" or not demand_of(run.category_id).checkpoint:
        return end
    if "s" not in occasions(current(), rows.spec_of(run.job_id)):
        return end
    return replace(end, failure="migrated", reason=f"{end.reason}, so it migrates")


def final_usage(run: RunRow, end: End) -> dict[str, float]:
    """The end of a lost run tells of no usage, and its checkpoints must not be forgotten."""
    return {CHECKPOINTS: run.usage[CHECKPOINTS]} | end.usage if CHECKPOINTS in run.measured else end.usage

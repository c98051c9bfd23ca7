import pytest

from gridweb.dispatch import nice_values
from gridweb.dispatch.cycle import run_cycle
from gridweb.language.errors import Invalid
from gridweb.language.option_writing import with_field
from gridweb.language.spec import JobSpec, Parallel
from gridweb.services import control, submission
from support.cluster import ALICE, ROOT, targets
from support.commands import command
from support.settings import qconf, set_global, with_values

ENVIRONMENT = """ckpt_name app
interface cpr
ckpt_command /save $ckpt_dir $ckpt_signal
migr_command /move $job_id
restart_command /restore
clean_command /clean
ckpt_dir /scratch
signal USR2
when xm
"""


@pytest.fixture
def site(played):
    qconf("-Ackpt", "app", app=ENVIRONMENT)
    qconf("-mattr", "queue", "ckpt_list", "app", "all.q@node2")
    return played


def launched(site):
    run_cycle()
    after, (launch,) = site.node2.after, site.node2.poll().launches
    site.node2.after = after
    site.node2.obey()
    return launch


def change(**values):
    qconf("-Mckpt", "app", app=with_values(ENVIRONMENT, **values))


def test_it_runs_only_where_its_environment_is_offered_and_is_told_so(site):
    job = site.submit(checkpoint="app")
    site.settle()
    assert [run.host for run in site.runs(job)] == ["node2"]
    why = submission.preview(ALICE, JobSpec(command="true", checkpoint="app", queues=["all.q@node1"]))
    assert why.standing == "never"
    assert any('"app" is not in the queue\'s ckpt_list' in cause.text for cause in why.causes)
    assert "BIPC" in command("qstat -f -q all.q@node2").out


@pytest.mark.parametrize(
    ("options", "interval", "migrates"),
    [("", 300, True), ("-c x", None, True), ("-c m", 300, False), ("-c 10", 300, True), ("-c x -c 1:0:0", 3600, True)],
)
def test_the_option_c_replaces_when_and_lengthens_the_interval(site, options, interval, migrates):
    assert command(f"qsub -ckpt app {options} -b y true").status == 0
    plan = launched(site).checkpointing
    assert (plan.interval, plan.migrates, plan.save.argv) == (interval, migrates, ["/save", "/scratch", "USR2"])


@pytest.mark.parametrize(
    ("interface", "restarted", "by_command", "restart"),
    [
        ("userdefined", "1", False, False),
        ("transparent", "1", False, False),
        ("application-level", "2", True, False),
        ("hibernator", "2", True, True),
        ("cpr", "2", True, True),
    ],
)
def test_each_interface_migrates_as_in_grid_engine(site, interface, restarted, by_command, restart):
    change(interface=interface)
    job = site.submit(checkpoint="app")
    first = launched(site)
    plan = first.checkpointing
    assert (first.job_env["RESTARTED"], first.job_env["SGE_CKPT_DIR"], plan.restart) == ("0", "/scratch", None)
    assert (bool(plan.migrate), bool(plan.clean), plan.save != "USR2") == (by_command,) * 3
    site.end(job, signal=9, failure="migrated", usage={"checkpoints": 1} if by_command else {})
    again = launched(site)
    assert (again.job_env["RESTARTED"], bool(again.checkpointing.restart)) == (restarted, restart)
    assert command(f"qacct -j {job}").values(" ")["failed"] == "24  : migrating"


def test_with_no_checkpoint_it_starts_afresh_and_with_no_command_it_stays(site):
    change(migr_command="none")
    job = site.submit(checkpoint="app")
    assert not launched(site).checkpointing.migrates
    control.reschedule(ROOT, targets(job), force=True)
    assert [order.runs_again for order in site.node2.obey()] == [True]
    again = launched(site)
    assert (again.job_env["RESTARTED"], again.checkpointing.restart) == ("1", None)


@pytest.mark.parametrize(("when", "state"), [("s", "waiting"), ("x", "failed")])
def test_only_with_s_does_it_outlive_its_host(site, when, state):
    job = site.submit(checkpoint="app", checkpoint_when=when)
    site.settle()
    site.end(job, failure="lost", reason="lost: its host died")
    assert site.job(job).state == state


@pytest.mark.parametrize(("when", "moves"), [("r", True), ("x", False)])
def test_only_with_r_is_it_rerunnable(site, when, moves):
    job = site.submit(checkpoint="app", checkpoint_when=when, rerun=True)
    site.settle()
    control.reschedule(ROOT, targets(job))
    assert bool(site.node2.obey()) == moves


def test_a_parallel_jobs_tasks_go_on_for_its_migration_and_share_its_nice_value(site):
    job = site.submit(checkpoint="app", parallel=Parallel("mpi", 2))
    site.settle()
    assert command("qrsh -inherit node2 true", env={"JOB_ID": str(job)}).status == 0
    task = launched(site)
    assert (task.checkpointing, task.suspend_method) == (None, "SIGCONT")
    nice_values._set({site.runs(job)[0].id: 5})
    assert {order.run.member: order.nice for order in site.node2.poll().orders} == {0: 5, 1: 5}


def test_mistakes_are_refused_by_name(site):
    for options, named in ("-ckpt absent", '"absent"'), ("-c x", "-ckpt"), ("-ckpt app -c q", "-c"):
        answer = command(f"qsub {options} -b y true")
        assert answer.status and named in answer.err
    with pytest.raises(Invalid, match="interactive"):
        site.submit(checkpoint="app", attachment="pipes")
    assert '"FOO"' in command("qconf -Mckpt f", caller=ROOT, files={"f": with_values(ENVIRONMENT, signal="FOO")}).err
    qconf("-purge", "queue", "ckpt_list", "all.q@node2")
    site.submit(checkpoint="app")
    assert "still used" in command("qconf -dckpt app", caller=ROOT).err


def test_qstat_shows_what_qalter_has_set(site):
    job = site.submit(hold=True)
    assert command(f"qalter -ckpt app -c 100 {job}").status == 0
    shown = command(f"qstat -j {job}").values()
    assert [shown[f"checkpoint_{key}"] for key in ("object", "attr", "interval")] == ["app", "mx", "100 seconds"]


def test_the_form_edits_the_letters_and_the_interval_apart():
    assert with_field("#$ -c x\n#$ -c 60\n", "checkpoint_interval", ["90"]) == "#$ -c x\n#$ -c 90\n"
    assert with_field("#$ -c x\n#$ -c 60\n", "checkpoint_when", None) == "#$ -c 60\n"


def test_nice_values_follow_tickets_until_that_is_switched_off(played, monkeypatch):
    def nice_orders():
        monkeypatch.setattr(nice_values, "_last_step", 0)
        nice_values.step()
        return {order.run.job: order.nice for order in played.node1.obey()}

    def set_interval(text):
        qconf("-Msconf", "f", f=with_values(qconf("-ssconf"), reprioritize_interval=text))

    jobs = [played.submit(ROOT, override_tickets=tickets, queues=["all.q@node1"]) for tickets in (1000, 500, 0)]
    played.settle()
    assert nice_orders() == {}
    set_interval("0:1:0")
    assert nice_orders() == {jobs[1]: 3, jobs[2]: 19}
    assert nice_orders() == {}
    set_global(execd_params="PTF_MAX_PRIORITY=-2,PTF_MIN_PRIORITY=10")
    assert nice_orders() == dict(zip(jobs, (-2, 1, 10), strict=True))
    set_global(reprioritize="false")
    assert nice_orders() == dict.fromkeys(jobs, 0)

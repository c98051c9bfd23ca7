import os
import signal

from gridweb_agent.wire import Checkpointing, Hook

WAIT = "echo ready $$\nwhile :; do sleep 0.05; done"


def hook(node, name, text):
    return Hook([node.program(name, text), "$job_pid"])


def ready(node, script=WAIT, **plan):
    run = node.submit(script, checkpointing=Checkpointing(**plan))
    return run, int(node.printed(run, "ready").split()[1])


def test_the_signal_comes_again_and_again(node):
    plan = Checkpointing("WINCH", interval=0.1)
    script = "n=0; trap 'n=$((n+1))' WINCH; while [ $n -lt 3 ]; do sleep 0.02; done; echo saved"
    assert node.run(script, checkpointing=plan) == "saved\n"


def test_commands_never_overlap_and_the_last_one_cleans_up(node):
    save = hook(node, "save", "mkdir $TMPDIR/busy; sleep 0.1; rmdir $TMPDIR/busy; echo >>$TMPDIR/count")
    script = "touch $TMPDIR/count; until [ $(wc -l <$TMPDIR/count) -ge 3 ]; do sleep 0.02; done"
    run = node.submit(
        script, checkpointing=Checkpointing(save, 0.02, clean=hook(node, "clean", "echo cleaned; exit 3"))
    )
    end = node.ended(run)
    assert (end.exit_status, end.failure, node.output(run)) == (0, None, "cleaned\n")
    assert end.usage["checkpoints"] >= 2


def test_a_migration_waits_for_a_command_that_outlasts_the_job(node):
    migrate = hook(node, "migrate", "kill $1; sleep 0.2; echo stored")
    run, _ = ready(node, migrates=True, migrate=migrate, clean=hook(node, "clean", "echo cleaned"))
    node.order(run, "suspend")
    end = node.ended(run)
    assert (end.failure, end.signal, end.usage["checkpoints"]) == ("migrated", signal.SIGTERM, 1)
    assert node.output(run).split()[2:] == ["stored"]


def test_a_job_is_killed_if_no_command_ends_it(node):
    for migrate in None, hook(node, "lazy", "true"):
        run, _ = ready(node, migrates=True, migrate=migrate, grace_seconds=0.1)
        node.order(run, "suspend")
        assert (node.ended(run).failure, node.ended(run).signal) == ("migrated", signal.SIGKILL)


def test_a_job_that_cannot_migrate_is_stopped_and_loses_nothing(node):
    for plan in (
        {"migrate": hook(node, "failing", "exit 1")},
        {"migrate": Hook(["/no/such/command"])},
        {"settle_seconds": 3600},
    ):
        run, pid = ready(node, "echo ready $$; exec sleep 600", migrates=True, **plan)
        node.order(run, "suspend")
        node.eventually(lambda pid=pid: node.state(pid) == "T")
        node.order(run, "run")
        node.eventually(lambda pid=pid: node.state(pid) == "S")
        node.order(run, "kill")
        assert node.ended(run).failure == "killed"


def test_a_deleted_job_is_cleaned_up_after_and_a_rescheduled_one_is_not(node):
    for runs_again, said in (False, ["cleaned"]), (True, []):
        run, _ = ready(node, clean=hook(node, "clean", "echo cleaned"))
        node.order(run, "kill", runs_again=runs_again)
        node.ended(run)
        assert node.output(run).split()[2:] == said


def test_the_restart_command_runs_in_place_of_the_job(node):
    plan = Checkpointing(restart=hook(node, "restart", "echo restored"))
    assert node.run("echo afresh", checkpointing=plan) == "restored\n"


def test_a_nice_value_reaches_every_process(node):
    run = node.submit("sleep 600 & echo ready $$ $!; wait")
    pids = list(map(int, node.printed(run, "ready").split()[1:]))
    node.order(run, nice=19)
    node.eventually(lambda: [os.getpriority(os.PRIO_PROCESS, pid) for pid in pids] == [19, 19])
    node.order(run, "kill")
    node.ended(run)
    assert int(node.run("nice")) == os.nice(0)

import os
import pwd
import signal
from pathlib import Path

import pytest

from gridweb_agent.waves import FIRST_WAVE
from gridweb_agent.wire import Hook

SHOW_ARGV = "tr '\\0' '|' </proc/$$/cmdline; true"


def environment(host, **fields):
    listing = host.run(command="/usr/bin/env", args=["-0"], use_shell=False, **fields)
    return dict(entry.split("=", 1) for entry in listing.split("\0")[:-1])


def test_the_end_tells_exit_status_and_usage(node):
    run = node.submit("#!/bin/sh\nhead -c 4000000 /dev/zero >/dev/null\nexit 3")
    end = node.ended(run)
    assert (end.exit_status, end.signal, end.failure) == (3, None, None)
    assert end.at >= node.started(run).at
    assert end.usage["ru_minflt"] > 0
    assert end.usage["io"] * 2**30 == pytest.approx(8e6, rel=0.1)


def test_the_end_tells_the_signal(node):
    end = node.ended(node.submit("#!/bin/sh\nkill -TERM $$"))
    assert (end.exit_status, end.signal, end.core_dumped, end.failure) == (None, signal.SIGTERM, False, None)


@pytest.mark.parametrize(
    ("first_line", "fields", "argv"),
    [
        ("#!/bin/bash", {}, "/bin/bash"),
        ("#! /bin/bash  -e ", {}, "/bin/bash|-e"),
        ("#!/bin/bash", {"login_shells": ["bash"]}, "/bin/bash"),
        ("#!/bin/bash", {"interpreter": "/bin/sh"}, "/bin/sh"),
        ("#!/bin/bash", {"honour_shebang": False}, "/bin/sh"),
        ("", {"queue_shell": "/bin/bash"}, "/bin/bash"),
    ],
)
def test_the_interpreter_is_chosen_by_option_then_first_line_then_queue(node, first_line, fields, argv):
    shown = node.run(f"{first_line}\n{SHOW_ARGV}", args=["a b"], **fields).splitlines()[-1].split("|")
    assert "|".join(shown[:-3]) == argv
    assert shown[-2] == "a b"


@pytest.mark.parametrize(
    ("first_line", "fields"), [("", {"queue_shell": "/bin/cat"}), ("#!/bin/bash", {"interpreter": "cat"})]
)
def test_a_login_shell_is_told_so_by_its_name(node, first_line, fields):
    """A real shell would run the tester's own profile."""
    shown = node.run(f"{first_line}\n", args=["/proc/self/cmdline"], login_shells=["cat"], **fields)
    name, _script, argument, _ = shown.splitlines()[-1].split("\0")
    assert (name, argument) == ("-cat", "/proc/self/cmdline")


def test_a_command_goes_through_a_shell_unless_told_not_to(node):
    assert node.run(command="echo", args=["$JOB_NAME", "|", "tr", "a-z", "A-Z"]) == "JOB\n"
    assert node.run(command="echo", args=["$JOB_NAME", "|"], use_shell=False) == "$JOB_NAME |\n"


def test_a_command_with_no_first_line_is_read_by_sh(node):
    plain = Path(node.program("plain", ""))
    plain.write_text("echo $1")
    assert node.run(command=str(plain), args=["one"], use_shell=False) == "one\n"


def test_a_job_has_the_standard_variables_and_none_of_the_agent(node):
    env = environment(node, task=7, is_array=True, job_env={"NSLOTS": "2"}, submit_env={"SGE_O_HOST": "login"})
    expected = {"SGE_TASK_ID": "7", "NSLOTS": "2", "SGE_O_HOST": "login", "HOSTNAME": "node", "USER": node.user}
    assert env.items() >= expected.items()
    assert env["TMPDIR"] == f"{node.tmp}/{env['JOB_ID']}.7.all.q"
    assert env["SGE_STDOUT_PATH"] == f"{node.work}/job.o{env['JOB_ID']}.7"
    assert env["GRIDWEB_SOCKET"] == node.socket
    assert "AGENT_ONLY" not in env


def test_the_q_commands_are_on_the_path(node):
    script = '#!/bin/sh\ntest "$(command -v qsub)" = "$SGE_ROOT/bin/$ARC/qsub"'
    node.run(script)
    node.run(script, user_env={"PATH": str(node.work)})
    bash = node.program("bash", f"""HOME={node.work} exec /bin/bash --login "$@" """)  # off the tester's own profile
    node.run(f'{script} -a -z "$BASH_ENV"', interpreter=bash, login_shells=["bash"])


def test_variables_arrive_exactly_with_functions_and_any_bytes(node):
    given = {"BASH_FUNC_greet%%": '() { printf %s "$ODD"\n}', "ODD": os.fsdecode(b"\xff\n\xc3\xa9")}
    assert node.run("#!/bin/bash\ngreet", user_env=given) == given["ODD"]


def test_a_job_inherits_no_identity_from_the_job_that_submitted_it(node):
    outer = dict.fromkeys(
        ["JOB_ID", "SGE_TASK_ID", "TMPDIR", "PE", "PE_HOSTFILE", "SGE_HGR_gpu", "GRIDWEB_SOCKET"], "outer"
    )
    assert "outer" not in environment(node, user_env=outer).values()
    assert environment(node, user_env={"PE": "paired"})["PE"] == "paired"


@pytest.mark.parametrize("fields", [{}, {"nice": 1}], ids=["spawned", "forked"])
def test_a_job_starts_with_a_clean_process(host, fields):
    def spoil():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.umask(0o077)

    host.start(preexec_fn=spoil)
    rows = host.run(command="cat", args=["/proc/self/status"], use_shell=False, **fields).splitlines()
    status = dict(row.split(":\t", 1) for row in rows)
    assert int(status["SigBlk"], 16) == 0
    assert int(status["SigIgn"], 16) & (2**31 - 1) == 0  # the C library keeps the next two for itself
    assert status["Umask"] == "0022"
    assert status["NSsid"] == status["NSpid"]
    assert host.run("#!/bin/sh\nexec ls /proc/self/fd", **fields).split() == ["0", "1", "2", "3"]


def test_output_paths_take_variables_and_directories_and_are_appended_to(node):
    (node.work / "logs").mkdir()
    (node.work / "input").write_text("given\n")
    (node.work / "logs" / f"{node.user}-job-node-4").write_text("older\n")
    paths = {"stdin": "input", "stdout": "logs/$USER-$JOB_NAME-$HOSTNAME-$TASK_ID", "stderr": "logs", "merge": False}
    run = node.submit("#!/bin/sh\ncat; echo err >&2", task=4, is_array=True, **paths)
    node.ended(run)
    assert node.output(run) == "older\ngiven\n"
    assert (node.work / "logs" / f"job.e{run.job}.4").read_text() == "err\n"


@pytest.mark.parametrize("workdir", [None, "~", "$HOME"])
def test_a_job_runs_at_home_by_default(node, workdir):
    home = os.path.realpath(pwd.getpwnam(node.user).pw_dir)
    assert node.run(command="pwd -P", workdir=workdir, stdout=str(node.work)) == f"{home}\n"


@pytest.mark.parametrize(
    ("fields", "failure", "reason"),
    [
        ({"workdir": "/no/such"}, "workdir", "can't chdir to /no/such: No such file or directory"),
        ({"stdout": "/no/such"}, "output", 'can\'t open output file "/no/such": No such file or directory'),
        ({"stdin": "/no/such"}, "stdin", "can't open /no/such as dummy input file: No such file or directory"),
        ({"interpreter": "/no/sh"}, "shell", 'can\'t execute "/no/sh": No such file or directory'),
        ({"interpreter": "/no/sh", "nice": 1}, "shell", 'can\'t execute "/no/sh": No such file or directory'),
        ({"args": ["a\0b"]}, "shell", "embedded null byte"),
        ({"workdir": "~a\0b"}, "workdir", "embedded null byte"),
        ({"script": "\ud800"}, "shell", "can't write the script"),
        ({"user_env": {"LONG": "x" * 2**22}, "prolog": Hook(["true"])}, "shell", "Argument list too long"),
        ({"tmpdir": "/no/such"}, "host", "can't make TMPDIR"),
        ({"owner": "no-such-user"}, "owner", 'can\'t get password entry for user "no-such-user"'),
    ],
)
def test_a_job_that_cannot_start_says_why(node, fields, failure, reason):
    run = node.submit(**{"script": "true", **fields})
    end = node.ended(run)
    assert (end.failure, end.exit_status, node.server.runs[run].start) == (failure, None, None)
    assert reason in end.reason
    assert not list(node.tmp.glob(f"{run.job}.*"))


def test_a_pipe_that_nobody_reads_fails_the_job_instead_of_hanging(node):
    os.mkfifo(node.work / "pipe")
    assert node.ended(node.submit("true", stdout="pipe")).failure == "output"


def test_tmpdir_is_private_and_removed_with_all_that_it_holds(node):
    outside = node.work / "outside"
    outside.mkdir()
    (outside / "kept").touch()
    script = f"cd $TMPDIR; mkdir -p a/b; ln -s {outside} link; chmod 0 a/b a; stat -c '%a %n' $TMPDIR"
    mode, tmpdir = node.run(script).split()
    assert mode == "700"
    assert not Path(tmpdir).exists()
    assert (outside / "kept").exists()


def test_a_tmpdir_name_that_is_taken_is_left_alone(node):
    run = node.submit("true")
    taken = node.tmp / f"{run.job}.2.all.q"
    taken.symlink_to(node.work)
    second = type(run)(run.job, 2, 1)
    node.order(second, launch=node.launch("echo $TMPDIR", is_array=True))
    node.ended(second)
    assert node.output(second).startswith(f"{taken}.")
    assert taken.is_symlink()


def test_hooks_run_in_order_around_the_job(node):
    say = node.program("say", 'echo "$@" $COLOUR')
    starter = node.program("starter", 'echo starter $SGE_STARTER_SHELL_PATH; exec "$@"')
    output = node.run(
        "#!/bin/sh\necho job $1; cat $PE_HOSTFILE",
        args=["x"],
        stdout="hooks.log",
        hostfile="node 2\n",
        user_env={"COLOUR": "red"},
        prolog=Hook([say, "prolog", "$ja_task_id"]),
        pe_start=Hook(["cat", "$pe_hostfile"]),
        starter=Hook([starter]),
        pe_stop=Hook([say, "stop"]),
        epilog=Hook([say, "epilog"]),
    )
    expected = ["prolog 0 red", "node 2", "starter /bin/sh", "job x", "node 2", "stop red", "epilog red"]
    assert output.splitlines() == expected


def test_a_failed_prolog_skips_the_job_but_not_the_epilog(node):
    hooks = {"prolog": Hook(["sh", "-c", "exit 100"]), "epilog": Hook(["echo", "epilog"])}
    end = node.ended(node.submit("echo job", stdout="failed.log", **hooks))
    assert (end.failure, end.hook_status, end.exit_status) == ("prolog", 100, None)
    assert (node.work / "failed.log").read_text() == "epilog\n"


def test_a_failed_epilog_keeps_the_exit_status_of_the_job(node):
    end = node.ended(node.submit("exit 4", epilog=Hook(["false"])))
    assert (end.failure, end.hook_status, end.exit_status) == ("epilog", 1, 4)


def test_a_job_that_removes_its_directory_does_not_fail_its_hooks(node):
    (node.work / "brief").mkdir()
    run = node.submit('rm -r "$PWD"', workdir=str(node.work / "brief"), pe_stop=Hook(["true"]), epilog=Hook(["true"]))
    assert node.ended(run).failure is None


def test_a_daemon_of_the_pe_lives_until_its_stop_command_and_no_longer(node):
    start = node.program("pe-start", "sleep 100 & echo $! >daemon")
    stop = node.program("pe-stop", "kill -0 $(cat daemon) && echo alive")
    run = node.submit("sleep 100 &", pe_start=Hook([start]), pe_stop=Hook([stop]))
    assert node.ended(run).failure is None
    assert (node.work / f"job.po{run.job}").read_text() == "alive\n"
    assert node.state((node.work / "daemon").read_text()) is None


def test_jobs_that_are_slow_to_start_do_not_keep_back_the_rest_of_their_batch(node):
    stuck = Hook(["sleep", "100"])
    with node.server.changed:  # so that one answer has them all
        slow = [node.submit("true", prolog=stuck) for _ in range(2 * FIRST_WAVE)]
        last = node.submit("true")
    assert node.ended(last).exit_status == 0
    for run in slow:
        node.order(run, "kill")
    assert {node.ended(run).failure for run in slow} == {"killed"}

import pytest

from gridweb.cluster.kinds import KINDS
from gridweb.commands import views
from gridweb.language.errors import Invalid
from gridweb.services import configuration, jobs, submission
from support.cluster import ALICE, ROOT, configure
from support.commands import command


def spec_of(job):
    return jobs.get_job(ALICE, job).spec


def test_it_takes_a_file_standard_input_or_a_command(played):
    assert command("qsub job.sh -N", files={"job.sh": "true"}).out == 'Your job 1 ("job.sh") has been submitted'
    assert command("qsub -t 3,7-9:2", stdin="true").out == 'Your job-array 2.3-3:1,7-9:2 ("STDIN") has been submitted'
    assert command("qsub -terse -b y /bin/echo hello").out == "3"
    assert (spec_of(1).args, spec_of(2).script, spec_of(3).command) == (["-N"], "true", "/bin/echo")
    assert spec_of(1).submit_env == {"HOME": "/home/alice", "WORKDIR": "/work", "HOST": "master"}


def test_each_source_of_options_wins_over_those_before(played):
    files = {
        "~/.sge_request": "-N home -A home -p -1 -j y",
        ".sge_request": "\ufeff-N here -A here -p -2\r\n",
        "job.sh": "#$ -N script -A script\n#X -A other\ntrue",
    }
    command("qsub -N line job.sh", files=files)
    command("qsub -C #X job.sh", files=files)
    assert [(spec.name, spec.account, spec.priority, spec.merge) for spec in map(spec_of, (1, 2))] == [
        ("line", "script", -2, True),
        ("here", "other", -2, True),
    ]


def test_the_clusters_own_options_come_first_at_every_door(played):
    configure(sge_request="-A site -j y -l h_rt=60,h_vmem=1G", sge_qstat="-u *")
    command("qsub -l h_rt=5 -b y true", files={"~/.sge_request": "-j n"})
    command("qsub -clear -b y true")
    command("qrsh true")
    submission.submit(ALICE, [submission.requested({"script": "#$ -A mine\ntrue", "resources": {"h_rt": "7"}})])
    assert [(spec.account, spec.merge, spec.resources) for spec in map(spec_of, (1, 2, 3, 4))] == [
        ("site", False, {"h_vmem": "1G", "h_rt": "5"}),
        ("sge", False, {}),
        ("site", True, {"h_rt": "60", "h_vmem": "1G"}),
        ("mine", True, {"h_vmem": "1G", "h_rt": "7"}),
    ]
    assert command("qstat", caller=ROOT).rows(0) == ["1", "2", "3", "4"]
    assert command("qstat -u root", caller=ROOT).out == ""


@pytest.mark.parametrize("options", ["-bogus", "-jsv /check", "-sync y", "-@ /more"])
def test_the_clusters_own_options_must_make_sense_at_every_door(played, options):
    with pytest.raises(Invalid, match=options.split()[0]):
        configure(sge_request=options)


def test_two_dashes_start_the_arguments_of_a_script_on_standard_input(played):
    command("qsub -- a b", stdin="true")
    command("qsub -b y -- echo b")
    assert (spec_of(1).script, spec_of(1).args, spec_of(2).command) == ("true", ["a", "b"], "echo")


def test_an_empty_list_of_resources_asks_for_nothing(played):
    assert command("qsub -b y -l h_rt=1 -l", "", "true").status == 0
    assert spec_of(1).resources == {"h_rt": "1"}


def test_qrsh_hands_its_command_to_the_wrapper(played):
    command("qrsh make all", env={"QRSH_WRAPPER": "/bin/wrap"})
    assert (spec_of(1).command, spec_of(1).args, spec_of(1).use_shell) == ("/bin/wrap", ["make", "all"], False)


def test_a_user_without_an_entry_gets_the_automatic_project(played):
    configuration.create(ROOT, KINDS["projects"], {"guests": {}})
    configure(auto_user_default_project="guests")
    assert command(f"qstat -j {played.submit()}").values()["project"] == "guests"


def test_a_site_may_forbid_the_exit_codes_that_ask_for_something(played):
    configure(qmaster_params="FORBID_RESCHEDULE=true,FORBID_APPERROR")
    played.submit(tasks="1-2")
    played.settle()
    for task, status in (1, 99), (2, 100):
        played.end(1, task, exit_status=status)
    assert [(run.outcome.fate, run.outcome.shell_status) for run in played.runs(1)] == [("failed", 99), ("failed", 100)]
    assert command("qstat").out == ""


def test_the_environment_is_fetched_only_when_needed_and_v_wins_over_it(played):
    assert command("qsub -v A=1 -b y true").needs == []
    assert command("qsub -v PATH=/mine -V -b y true").needs == ["env"]
    assert spec_of(2).env == {"HOME": "/home/alice", "PATH": "/mine", "COLOUR": "red"}


def test_a_repeat_of_the_same_run_makes_one_job(played):
    assert [command("qsub -terse -b y true", key=key).out for key in "aab"] == ["1", "1", "2"]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("-bogus", 2, 'invalid option argument "-bogus"'),
        ("-he y", 2, "-he is not supported"),
        ("-b y", 2, "command required"),
        ("-j maybe", 7, "-j maybe"),
        ("", 4, "no input read from stdin"),
        ("missing.sh", 14, "missing.sh: No such file"),
        ("-q nowhere -b y true", 1, 'unknown queue "nowhere"'),
        ("-w e -l slots=5 -b y true", 1, "no suitable queues"),
        ("-w v -l slots=5 -b y true", 1, "It can never run"),
        (f"-hold_jid {','.join(f'a{n}*' for n in range(101))} -b y true", 1, "at most 100 patterns"),
    ],
)
def test_a_refusal_names_its_cause_and_makes_no_job(played, options, status, words):
    answer = command(f"qsub {options}")
    assert (answer.out, answer.status) == ("", status)
    assert words in answer.err
    assert command("qstat").out == ""


def test_a_limit_on_jobs_exits_with_25(played):
    settings = command("qconf -sconf", caller=ROOT).out.replace("max_u_jobs                   0", "max_u_jobs 1")
    command("qconf -Mconf global", caller=ROOT, files={"global": settings})
    assert [command("qsub -b y true").status for _ in range(2)] == [0, 25]


def test_questions_make_no_job(played):
    command("qmod -d all.q", caller=ROOT)
    assert [command(f"qsub -w {question} -b y true").status for question in "vp"] == [0, 1]
    assert command("qsub -verify -l h_rt=0:1:0 -b y true").values()["hard resource_list"] == "h_rt=60"
    assert command("qstat").out == ""


def test_sync_tells_each_end_once_and_exits_as_the_first_failure(played):
    answer = command("qsub -sync y -t 1-3 -b y true")
    played.settle()
    said = []
    for task, status in (2, 99), (1, 0), (3, 5), (2, 6):
        played.end(1, task, exit_status=status)
        played.settle()
        answer = command("qsub", resume=answer.resume)
        said.append(answer.out)
    assert said == ["", *(f"Job 1.{task} exited with exit code {code}." for task, code in ((1, 0), (3, 5), (2, 6)))]
    assert (answer.status, answer.resume) == (5, None)


def test_sync_fails_for_tasks_that_were_deleted(played):
    waiting = command("qsub -sync y -t 1-2 -tc 1 -b y true")
    played.settle()
    command("qdel 1")
    played.settle()
    answer = command("qsub", resume=waiting.resume)
    assert answer[:4] == ("Job 1.1 exited because of signal SIGKILL", "Unable to run job 1.2", 1, None)


def test_now_waits_for_the_verdict_of_a_cycle(played):
    fits, too_wide = (command(f"qsub -now y -l slots={slots} -b y true") for slots in (4, 5))
    assert command("qsub", resume=fits.resume).resume
    played.settle()
    assert command("qsub", resume=fits.resume)[1:4] == (
        "Your immediate job 1 has been successfully scheduled.",
        0,
        None,
    )
    assert command("qsub", resume=too_wide.resume)[2:4] == (1, None)


@pytest.mark.parametrize("name", views.COMMANDS)
def test_every_command_has_help_and_refuses_an_unknown_option(played, name):
    assert command(f"{name} -help").out.startswith(f"usage: {name}")
    answer = command(f"{name} -bogus")
    assert answer.status and "-bogus" in answer.err


def test_slips_are_pointed_out_only_to_a_terminal(played):
    assert "has no unit" in command("qsub -l mem_free=4 -b y true", terminal=True).err
    assert command("qsub -l mem_free=4 -b y true").err == ""

import math
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGXCPU

from gridweb_agent.shepherd.control import Control
from gridweb_agent.wire import Hook, Launch


def control(**fields):
    return Control(Launch("ann", "job", "all.q", notify_seconds=10, **fields), started_at=0)


def test_a_repeated_order_does_nothing():
    job = control()
    assert [job.want(wanted, 1) for wanted in ("run", "suspend", "suspend", "run")] == [[], [SIGSTOP], [], [SIGCONT]]


def test_nothing_undoes_a_kill():
    job = control()
    assert [job.want(wanted, 1) for wanted in ("kill", "suspend", "run")] == [[SIGKILL], [], []]


def test_notify_warns_before_a_stop_and_a_resume_calls_the_stop_off():
    job = control(notify=True)
    assert (job.want("suspend", 1), job.deadline()) == ([SIGUSR1], 11)
    assert (job.want("run", 2), job.deadline()) == ([], math.inf)
    job.want("suspend", 3)
    assert [job.tick(now, {}) for now in (12, 13, 14)] == [[], [SIGSTOP], []]


def test_a_stopped_job_is_continued_so_that_it_can_take_its_warning():
    job = control(notify=True, terminate_method="15")
    job.want("suspend", 0)
    job.tick(10, {})
    assert job.want("kill", 20) == [SIGCONT, SIGUSR2]
    assert [job.tick(now, {}) for now in (29, 30, 39, 40)] == [[], [SIGTERM], [], [SIGKILL]]


def test_methods_replace_the_signals():
    resume = Hook(["/bin/resume"])
    job = control(suspend_method="SIGTSTP", resume_method=resume)
    assert job.want("suspend", 1) + job.want("run", 2) == [SIGTSTP, resume]


def test_s_rt_warns_once_and_kills_after_the_notify_time():
    job = control(limits={"s_rt": 5, "h_rt": 100})
    assert (job.deadline(), job.tick(6, {}), job.deadline(), job.tick(7, {})) == (5, [SIGUSR1], 16, [])
    assert job.tick(16, {}) == [SIGKILL]
    assert job.verdict == ("limit", "killed: over s_rt 5s, used 6s")


def test_h_rt_honours_notify():
    job = control(limits={"h_rt": 5}, notify=True)
    assert [job.tick(now, {}) for now in (4, 6, 16)] == [[], [SIGUSR2], [SIGKILL]]


def test_memory_is_warned_of_once_and_then_killed_with_no_grace():
    job = control(limits={"s_vmem": 50 * 2**20, "h_vmem": 100 * 2**20}, notify=True)
    assert [job.tick(1, {"vmem": size * 2**20}) for size in (10, 60, 70, 512)] == [[], [SIGXCPU], [], [SIGKILL]]
    assert job.verdict == ("limit", "killed: over h_vmem 100M, used 512M")


def test_a_hard_memory_limit_holds_while_a_job_waits_for_its_kill():
    job = control(limits={"h_rss": 1024}, notify=True)
    job.want("kill", 1)
    assert job.tick(2, {"rss": 2048}) == [SIGKILL]
    assert job.verdict.failure == "killed"

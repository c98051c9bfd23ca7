"""What the server asks of a host for a job, and what it does about a broken one."""

import time

import pytest

from gridweb.cluster.current import current
from gridweb.cluster.kinds.hosts import COMPLEX, HOST
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION
from gridweb.dispatch import start_failures
from gridweb.dispatch.cycle import run_cycle
from gridweb.language.errors import Denied, Invalid
from gridweb.language.spec import Parallel
from gridweb.services import alerts, configuration, queues
from gridweb_agent.wire import End, RunReport, Start
from support.cluster import ALICE, BOB, LOAD, ROOT, PlayedHost

NO_ACCOUNT = {"failure": "owner", "reason": "no such account", "host_lacks": True}


@pytest.fixture(autouse=True)
def no_earlier_failures(db):
    start_failures._streaks.drop_older(-1)


def closed():
    return {info.host: info.letters for info in queues.queue_instances() if info.letters}


def alerted():
    return "\n".join(alert.message for alert in alerts.list_alerts(ROOT))


def launch_of(played, caller=ALICE, **fields):
    played.submit(caller, queues=["all.q@node1"], **fields)
    run_cycle()
    return played.node1.poll().launches[0]


def play(hosts, failing):
    """Until nothing is ordered, these hosts fail each start as given, and the others finish each job at once."""
    for _ in range(100):
        run_cycle()
        batches = [(host, host.poll().orders) for host in hosts]
        if not any(orders for _, orders in batches):
            return
        for host, orders in batches:
            now, fault = time.time(), failing.get(host.name)
            news = (None, End(now, **fault)) if fault else (Start(now, "", ""), End(now, 0))
            host.report(*(RunReport(order.run, order.serial, *news) for order in orders))
    pytest.fail("it never came to rest")


def test_a_host_that_lacks_an_account_is_drained_and_the_array_loses_nothing(played):
    job = played.submit(tasks="1-60")
    play(played.hosts, {"node1": NO_ACCOUNT})
    assert (played.job(job).progress.succeeded, closed()) == (60, {"node1": "d"})
    assert "no such account" in alerted()
    queues.change_state(ROOT, ["all.q@node1"], "enable")
    assert not alerted()


def test_an_array_that_a_quick_broken_host_has_stopped_goes_on_once_it_starts_elsewhere(played):
    job = played.submit(tasks="1-60")
    play([played.node1], {"node1": NO_ACCOUNT})
    assert (len(played.job(job).progress.error), closed()) == (56, {})
    play(played.hosts, {"node1": NO_ACCOUNT})
    assert (played.job(job).progress.succeeded, closed()) == (60, {"node1": "d"})


@pytest.mark.parametrize("fault", [NO_ACCOUNT, {"failure": "workdir", "reason": "no such directory"}])
def test_what_fails_everywhere_drains_nothing(played, fault):
    job = played.submit(tasks="1-60")
    play(played.hosts, {"node1": fault, "node2": fault})
    progress = played.job(job).progress
    assert (len(progress.error), closed()) == (60, {})
    assert fault["reason"] in progress.error_reason


def test_one_user_drains_no_more_hosts_than_serve_that_user(played):
    others = [PlayedHost(f"node{number}") for number in range(3, 7)]
    played.submit(tasks="1-200")
    play([*played.hosts, *others], {host.name: NO_ACCOUNT for host in [played.node2, *others]})
    assert len(closed()) == 1


def test_a_job_whose_owner_is_unknown_fails_with_that_reason(played):
    job = played.submit()
    play(played.hosts, {"node1": NO_ACCOUNT, "node2": NO_ACCOUNT})
    assert (played.job(job).state, played.runs(job)[0].outcome.reason) == ("failed", "no such account")


def test_draining_can_be_switched_off(played):
    configuration.update(ROOT, GLOBAL, "global", {"max_start_failures": 0})
    job = played.submit(tasks="1-20")
    play(played.hosts, {"node1": NO_ACCOUNT})
    assert (played.job(job).state, closed()) == ("failed", {})


def test_a_health_check_that_passes_reopens_only_what_it_has_closed(played):
    played.submit(queues=["all.q@node1"])
    play(played.hosts, {"node1": {"failure": "prolog", "reason": "the prolog exited with status 1"}})
    queues.change_state(ROOT, ["all.q@node2"], "disable")
    for complaint in "disk full", "disk gone":
        for host in played.hosts:
            host.report(load=LOAD, health=complaint)
        assert closed() == {"node1": "E", "node2": "dE"}
        assert complaint in alerted()
    for host in played.hosts:
        host.report(load=LOAD, health="")
    assert closed() == {"node1": "E", "node2": "d"}
    assert alerted() == "Queue all.q@node1 is in error: job 1 failed there: the prolog exited with status 1"


def offered(host="node1"):
    return current().cluster.hosts[host].offer.ids.get("gpu")


def test_gpus_follow_the_host_until_an_admin_has_a_say(played):
    played.node1.report(gpus=[])
    assert "gpu" not in current().attributes
    for ids in ["0", "1"], [], ["1"]:
        played.node1.report(gpus=ids)
        assert offered() == tuple(ids)
    for values, expected in ("gpu=1(7)", ("7",)), ("NONE", None):
        configuration.update(ROOT, HOST, "node1", {"complex_values": values})
        played.node1.report(gpus=["0", "1"])
        assert offered() == expected


@pytest.mark.parametrize(("name", "shortcut"), [("gpu", "g"), ("cards", "gpu")])
def test_a_complex_that_has_the_name_gpu_is_left_alone(played, name, shortcut):
    configuration.create(ROOT, COMPLEX, {name: {"shortcut": shortcut, "consumable": "YES"}})
    stamp = current().stamp
    played.node1.report(gpus=["0"])
    assert current().stamp == stamp


def test_limits_are_multiplied_by_slots_as_in_grid_engine(played):
    names = "h_rt", "h_cpu", "h_data", "h_stack", "h_vmem", "h_rss", "h_core", "h_fsize"
    launch = launch_of(played, resources=dict.fromkeys(names, 10), parallel=Parallel("smp", 2))
    assert {name for name, limit in launch.limits.items() if limit == 20} == set(names[1:6])
    assert (launch.ulimits, launch.slots) == ({"h_rss": 10}, 2)


def test_usage_is_scaled_by_its_host(played):
    configuration.update(ROOT, HOST, "node1", {"usage_scaling": "cpu=2,io=0,ru_utime=9"})
    job = played.submit(queues=["all.q@node1"])
    played.settle()
    played.end(job, exit_status=0, usage={"cpu": 3, "ru_utime": 3, "mem": 1, "io": 5})
    assert played.runs(job)[0].usage == {"cpu": 6, "ru_utime": 3, "mem": 1, "io": 0}


def test_a_mapped_account_is_its_users_alone(played):
    configuration.create(ROOT, HOST_CONFIGURATION, {"node1": {"user_map": "alice=bob"}})
    assert launch_of(played).owner == "bob"
    assert "mapped to" in launch_of(played, BOB).refusal
    assert current().user_map("node1").user_of("bob") == "alice"
    assert current().user_map("node2").user_of("bob") == "bob"
    with pytest.raises(Denied):
        current().user_map("node1").user_of("alice")


@pytest.mark.parametrize("text", ["alice=root", "root=alice", "alice=x,bob=x"])
def test_no_map_reaches_root_or_shares_an_account(played, text):
    with pytest.raises(Invalid):
        configuration.create(ROOT, HOST_CONFIGURATION, {"node1": {"user_map": text}})

import socket

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from gridweb import wake
from gridweb.cluster.current import current, current_state
from gridweb.cluster.inventory import load
from gridweb.cluster.kinds.hosts import ADMIN_HOST, COMPLEX, HOST, HOST_GROUP, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, PROJECT
from gridweb.cluster.kinds.queues import PE, QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.cluster.setup import create_cluster, enrol_host
from gridweb.jobs.holdings import Holdings
from gridweb.language.errors import Conflict, Denied, Invalid
from gridweb.services import configuration


def slots():
    return {instance.host: instance.slots for instance in current().cluster.instances}


def test_a_cluster_is_created_only_once(cluster):
    before = current()
    create_cluster("intruder", "elsewhere")
    assert current() is before
    assert (before.managers, before.cluster.admin_hosts) == ({"boss"}, {"master"})


def test_a_host_joins_with_a_slot_for_each_processor_and_rejoins_as_the_admin_left_it(boss):
    enrol_host("Node4.example.org", 16, submit_only=False)
    enrol_host("login", 8, submit_only=True)
    assert slots() == {"node1": 4, "node2": 4, "node3": 4, "node4": 16}
    assert "login" in configuration.list_objects(SUBMIT_HOST)
    configuration.update(boss, HOST_GROUP, "@allhosts", {"hostlist": ["node1"]})
    enrol_host("node1", 64, submit_only=False)
    enrol_host("node4", 16, submit_only=False)
    assert slots() == {"node1": 4}


def test_allhosts_stays_in_order_however_hosts_join(cluster):
    enrol_host("node0", 1, submit_only=False)
    assert configuration.get_object(HOST_GROUP, "@allhosts").values["hostlist"][0] == "node0"


def test_a_host_takes_the_slots_that_an_admin_chose_for_all(boss):
    configuration.update(boss, QUEUE, "all.q", {"slots": 2})
    enrol_host("node4", 16, submit_only=False)
    assert slots()["node4"] == 2


def test_a_host_joins_a_cluster_without_all_q_and_allhosts(boss):
    configuration.delete(boss, QUEUE, ["all.q"])
    configuration.delete(boss, HOST_GROUP, ["@allhosts"])
    enrol_host("node4", 2, submit_only=False)
    assert "node4" in current().cluster.hosts


def test_a_change_that_rolls_back_leaves_no_trace_in_the_cache(boss):
    before = current()
    with transaction.atomic():
        configuration.update(boss, GLOBAL, "global", {"max_jobs": 7})
        assert current().settings.max_jobs == 7
        transaction.set_rollback(True)
    assert current() == before


def test_another_process_reads_what_this_one_holds(boss):
    configuration.update(boss, QUEUE, "all.q", {"h_rt": "1:00:00,[node2=60]"})
    configuration.update(boss, COMPLEX, "h_vmem", {"consumable": "YES"})
    assert load() == (current().stamp, current_state().inventory)


def test_settings_are_resolved_for_each_host(boss):
    configuration.create(boss, COMPLEX, {"gpu": {"shortcut": "g", "type": "RSMAP", "consumable": "HOST"}})
    configuration.update(boss, HOST, "node1", {"complex_values": "g=3(a 4-5),mf=1K"})
    configuration.update(boss, QUEUE, "all.q", {"h_rt": "INFINITY,[@allhosts=1:00:00],[node2=60]"})
    configuration.create(boss, HOST_CONFIGURATION, {"node2": {"load_report_time": 5}})
    configuration.update(boss, SCHEDULER, "scheduler", {"load_formula": "la*2-$slots+0.5", "params": "monitor=1"})
    now = current()
    assert now.cluster.hosts["node1"].offer.values == {"gpu": 3, "mem_free": 1024}
    assert now.cluster.hosts["node1"].offer.ids == {"gpu": ("a", "4", "5")}
    assert [now.queue_settings["all.q", host].limits["h_rt"] for host in slots()] == [3600, 60, 3600]
    assert [now.settings_of(host).load_report_time for host in slots()] == [40, 5, 40]
    assert now.cluster.policy.load_formula == (("load_avg", 2), ("slots", -1), (None, 0.5))
    assert now.settings.monitor
    assert now.queue_settings["all.q", "node1"] is now.queue_settings["all.q", "node3"]


@pytest.mark.parametrize("offer", ["gpu=2(a)", "gpu=2(0-999999999)", "gpu=99999999", "gpu=1.5"])
def test_a_resource_map_needs_as_many_ids_as_its_count(boss, offer):
    configuration.create(boss, COMPLEX, {"gpu": {"type": "RSMAP", "consumable": "YES"}})
    with pytest.raises(Invalid, match="gpu"):
        configuration.update(boss, HOST, "node1", {"complex_values": offer})


def test_a_user_is_in_one_department(boss):
    configuration.create(boss, ACCESS_LIST, {"physics": {"type": "DEPT", "entries": ["ann"]}})
    assert current().cluster.sharing.members == {"ann": "physics"}
    with pytest.raises(Conflict, match="both departments"):
        configuration.create(boss, ACCESS_LIST, {"biology": {"type": "DEPT", "entries": ["ann"]}})


def test_the_servers_host_stays_an_admin_host(boss, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "master.example.org")
    with pytest.raises(Conflict, match="master host"):
        configuration.delete(boss, ADMIN_HOST, ["master"])


def test_what_unfinished_jobs_use_stays(boss, monkeypatch):
    configuration.create(boss, PROJECT, {"wing": {}})
    configuration.create(boss, PE, {"tight": {}})
    configuration.create(boss, COMPLEX, {"lic": {"consumable": "YES"}})
    used = {"running_queues": "all.q", "running_hosts": "node1", "pes": "tight", "resources": "lic", "projects": "wing"}
    for method, name in used.items():
        monkeypatch.setattr(Holdings, method, lambda self, name=name: {name})
    configuration.update(boss, HOST_GROUP, "@allhosts", {"hostlist": []})
    for kind, name in zip((QUEUE, HOST, PE, COMPLEX, PROJECT), used.values(), strict=True):
        with pytest.raises(Conflict, match=f'"{name}" is still used by unfinished jobs'):
            configuration.delete(boss, kind, [name])
    with pytest.raises(Conflict, match="cannot change"):
        configuration.update(boss, COMPLEX, "lic", {"consumable": "JOB"})
    configuration.update(boss, COMPLEX, "lic", {"urgency": 5})


def test_a_stale_version_is_refused_even_after_the_object_was_made_anew(boss):
    configuration.create(boss, PROJECT, {"wing": {}})
    version = configuration.get_object(PROJECT, "wing").version
    configuration.delete(boss, PROJECT, ["wing"], version)
    configuration.create(boss, PROJECT, {"wing": {}})
    with pytest.raises(Conflict, match="someone else"):
        configuration.update(boss, PROJECT, "wing", {"fshare": 1}, version)


def test_a_dry_run_tells_the_difference_and_only_a_real_change_wakes_the_scheduler(boss):
    woken = []

    def listener():
        woken.append(True)

    wake.listen(wake.CYCLE, listener)
    [difference] = configuration.update(boss, PE, "smp", {"slots": 5}, dry_run=True).differences
    assert [(edit.path, edit.after) for edit in difference.edits] == [(["slots"], 5)]
    assert configuration.update(boss, PE, "smp", {}).change is None
    assert not woken
    configuration.update(boss, PE, "smp", {"slots": 5})
    wake.unlisten(wake.CYCLE, listener)
    assert woken


def test_a_change_is_recorded_and_reverted_past_later_ones(boss, ann):
    before = configuration.get_object(QUEUE, "all.q").values
    change = configuration.update(boss, QUEUE, "all.q", {"hostlist": "@allhosts node9", "h_rt": "1,[node9=2]"}).change
    configuration.update(boss, QUEUE, "all.q", {"seq_no": 3})
    with pytest.raises(Denied):
        configuration.revert(ann, change)
    configuration.revert(boss, change)
    assert configuration.get_object(QUEUE, "all.q").values == before | {"seq_no": 3}
    assert "node9" not in current().cluster.hosts
    [latest] = configuration.list_changes(1, kind=HOST, name="node9.example.org")
    assert (latest.who, latest.reverts) == ("boss@master", change)


def test_a_change_that_was_overtaken_is_not_reverted(boss):
    change = configuration.update(boss, PE, "smp", {"slots": 5}).change
    configuration.update(boss, PE, "smp", {"slots": 6})
    with pytest.raises(Conflict, match='slots of parallel environment "smp" has changed since'):
        configuration.revert(boss, change)


def test_many_hosts_are_one_change_with_few_queries_and_one_more_leaves_a_small_record(boss):
    hosts = [f"host{number}" for number in range(2000)]
    with CaptureQueriesContext(connection) as queries:
        configuration.update(boss, HOST_GROUP, "@allhosts", {"hostlist": hosts})
    assert len(queries) < 50
    enrol_host("late", 2, submit_only=False)
    assert len(repr([difference.edits for difference in configuration.list_changes(1)[0].differences])) < 1000

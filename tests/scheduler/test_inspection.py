from gridweb.scheduler.model import Host
from gridweb.scheduler.types import HostStatus
from support.scheduling import LOAD, NOW, G, demand, grants, offer, queue, report, scheduler_of


def shown(scheduler, queue, host):
    return [f"{each.source}:{each.attribute.name}={each.value}" for each in scheduler.resources(queue, host)]


def test_resources_come_in_grid_engines_order_with_the_value_that_binds():
    host = Host("node1", offer(os="h", slots=4, mem_free=1.0, ram=9.0), load_scaling={"np_load_avg": 2})
    instances = queue(offer=offer(ram=5.0, lic=3, rush=1.0), attributes={"h_rt": 60.0})
    scheduler = scheduler_of(instances, [host], offer(lic=3, os="g"))
    scheduler.set_hosts({"node1": HostStatus({"np_load_avg": 0.5, "mem_free": 2.0, "unknown": 1, "arch": "lx"})}, {})
    assert shown(scheduler, None, None) == ["gc:lic=3.0", "gf:os=g"]
    on_host = ["gc:lic=3.0", "gf:os=g", "hl:arch=lx", "hf:mem_free=1.0", "hL:np_load_avg=1.0", "hc:slots=4.0"]
    assert shown(scheduler, None, "node1") == [*on_host, "hc:ram=9.0"]
    assert shown(scheduler, "all.q", "node1") == [
        *on_host,
        *("qc:ram=5.0", "qf:qname=all.q", "qf:hostname=node1", "qf:seq_no=0", "qf:h_rt=60.0", "qf:h_rss=inf"),
        "qf:rush=1.0",
    ]


def test_hosts_are_selected_by_what_they_have_now_and_queues_by_what_does_not_change():
    scheduler = scheduler_of(hosts=[Host("node2", offer(ram=8 * G))], everywhere=offer(lic=1))
    assert scheduler.matching((("lic", 1),), hosts_only=True) == {"global", "node1", "node2", "node3"}
    grants(scheduler, demand(ram=8 * G))
    assert scheduler.matching((("ram", G),), hosts_only=True) == set()
    assert scheduler.matching((("ram", G),), hosts_only=False) == {"all.q@node2"}
    assert scheduler.matching((("hostname", "!NODE1"), ("mem_free", G)), hosts_only=True) == {"node2", "node3"}
    assert scheduler.matching((("mem_free", G),), hosts_only=False) == set()
    assert scheduler.matching((("arch", "lx*"), ("hostname", "node1.lab")), hosts_only=False) == {"all.q@node1"}


def test_status_shows_use_alarms_and_silence():
    scheduler = scheduler_of(queue(load_thresholds={"heat": 80}, suspend_thresholds={"heat": 95}))
    report(scheduler, "node1", heat=20)
    report(scheduler, "node2", heat=99)
    scheduler.set_hosts({"node3": HostStatus(LOAD, heard=False)}, {})
    grants(scheduler, demand(), tasks=3)
    assert [status[1:7] for status in scheduler.instance_status(NOW)] == [
        (3, False, False, False, (), ()),
        (0, True, True, False, ("alarm hl:heat=99 load-threshold=80",), ("alarm hl:heat=99 suspend-threshold=95",)),
        (0, True, False, True, ("no value for the load threshold on heat",), ()),
    ]
    assert scheduler.over_suspend_threshold() == {("all.q", "node2")}

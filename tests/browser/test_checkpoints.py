from playwright.sync_api import expect

from support.browsing import audit, follow

SCRIPT = '#!/bin/sh\n[ $RESTARTED = 0 ] && exec sleep 600\necho "restarted: $RESTARTED"\n'


def test_a_job_from_the_form_migrates_when_it_is_suspended(cluster, tab):
    with cluster.api() as api:
        environment = {"name": "app", "interface": "application-level", "migr_command": "/bin/sh -c 'kill $job_pid'"}
        api.post("config/checkpoints", json=environment | {"when": "m"}).raise_for_status()
        api.patch("config/queues/all.q", json={"ckpt_list": ["app"]}).raise_for_status()
        earlier = {"script": SCRIPT, "workdir": str(cluster.work), "hold": True}
        api.post("jobs", json=earlier).raise_for_status()
    tab.goto("/submit?job=1")
    tab.locator("summary", has_text="Checkpoints").click()
    tab.get_by_label("Environment").select_option("app")
    tab.locator("#field-checkpoint_when").fill("x")
    expect(tab.locator("body")).to_contain_text("-ckpt app -c x")
    audit(tab)
    follow(tab.get_by_role("button", name="Submit", exact=True))
    expect(tab.locator("#facts")).to_contain_text("Runs in")
    tab.get_by_role("button", name="Suspend").click()
    expect(tab.locator("body")).to_contain_text("restarted: 2")
    assert "24  : migrating" in cluster.run("qacct", "-j", 2).stdout

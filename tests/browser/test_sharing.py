from playwright.sync_api import expect

from support.browsing import audit

QUOTAS = "{\nname cap\nenabled TRUE\nlimit users {*} to slots=1,h_rt=1:00:00\n}\n"


def test_the_sharing_page_follows_the_cluster(cluster, tab):
    (cluster.work / "quotas").write_text(QUOTAS)
    cluster.run("qconf", "-Arqs", "quotas", "-astnode", "/default=10")
    cluster.run("qrsub", "-N", "course", "-a", "203701010900", "-d", "8:00:00")
    tab.goto("/sharing")
    expect(tab.locator("#quotas")).to_contain_text("0 of 1")
    cluster.run("qsub", "-b", "y", "-o", "/dev/null", "-j", "y", "-l", "h_rt=600", "-t", "1-2", "sleep", "300")
    expect(tab.locator("#quotas")).to_contain_text("Reached")
    expect(tab.locator("#shares")).to_contain_text("100% target")
    expect(tab.locator("#windows")).to_contain_text("course")
    audit(tab)
    tab.goto("/jobs/1")
    expect(tab.locator("#priority")).to_contain_text("requests 1,000")
    expect(tab.locator("main")).to_contain_text("held back by a quota")
    audit(tab)
    cluster.run("qdel", "1")


def test_a_maintenance_window_is_made_seen_on_the_timeline_and_deleted(cluster, tab):
    tab.goto("/sharing/reserve")
    tab.get_by_label("A maintenance window").check()
    tab.get_by_label("Hosts", exact=True).fill("@allhosts")
    tab.get_by_label("From").fill("2037-01-01T18:00")
    tab.get_by_label("Until").fill("2037-01-01T20:00")
    audit(tab)
    tab.get_by_role("button", name="Reserve").click()
    expect(tab.locator("#window-1 time").first).to_have_attribute("datetime", "2037-01-01T09:00:00+00:00")
    cluster.run("qsub", "-b", "y", "-l", "h_rt=100000:00:00", "true")
    tab.goto("/jobs/1")
    expect(tab.locator("#estimate time").last).to_have_attribute("datetime", "2037-01-01T11:00:00+00:00")
    cluster.run("qsub", "-b", "y", "-o", "/dev/null", "-j", "y", "-l", "h_rt=600", "sleep", "300")
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto("/timeline")
    expect(tab.locator(".lane .running")).to_have_attribute("href", "/jobs/2")
    tab.get_by_text("List", exact=True).click()
    expect(tab.get_by_role("link", name="Advance reservation 1")).to_be_visible()
    audit(tab)
    cluster.run("qdel", "1", "2")
    tab.goto("/sharing")
    tab.get_by_role("button", name="Delete advance reservation 1").click()
    tab.locator("#confirm [value=yes]").click()
    expect(tab.locator("#windows")).to_contain_text("There are none")


def test_the_share_tree_is_edited_as_a_tree(cluster, tab):
    tab.goto("/sharing/tree")
    for count, name in enumerate(("default", "lab", "spare"), 2):
        tab.get_by_role("button", name="Add a node under /").first.click()
        expect(tab.locator("[name=name]")).to_have_count(count)
        tab.locator("[name=name]").last.fill(name)
    tab.get_by_role("button", name="Move /default", exact=True).click()
    tab.get_by_role("button", name="Put under this: /lab").click()
    tab.get_by_role("button", name="Remove /spare").click()
    expect(tab.locator("[name=name]")).to_have_count(3)
    tab.get_by_label("Shares of /lab/default").fill("7")
    audit(tab)
    tab.get_by_role("button", name="Review and save").click()
    expect(tab.locator("dialog[open]")).to_contain_text("/lab/default=7")
    tab.get_by_role("button", name="Save", exact=True).click()
    expect(tab.locator("#shares")).to_contain_text("For each other user")

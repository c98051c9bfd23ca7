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

import re
import socket

import httpx
from playwright.sync_api import expect

from gridweb.language.hostnames import host_key
from support.browsing import audit, follow
from support.processes import eventually

HOST = host_key(socket.gethostname())


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def review(tab):
    tab.locator("#review").click()
    dialog = tab.locator("dialog[open]")
    expect(dialog).to_be_visible()
    return dialog


def submit(cluster, *options):
    cluster.run("qsub", "-b", "y", "-o", "/dev/null", "-j", "y", *options, "sleep", "300")


def add_and_drain_a_host(cluster, tab):
    submit(cluster, "-N", "<b>long")
    tab.goto("/hosts")
    tab.evaluate("window.neverReloaded = true")
    row = tab.locator(f"#host-{HOST}")
    expect(row).to_contain_text(re.compile(r"\b1 of \d"))

    button(tab, "Add a host").click()
    expect(tab.locator("dialog[open]")).to_contain_text("Only this machine can join")
    expect(tab.locator("dialog[open] pre")).to_contain_text("gridweb-agent --join ")
    audit(tab)
    tab.keyboard.press("Escape")
    tab.locator("#map .cell").focus()
    cluster.start_agent("zz")
    expect(tab.locator("#map .cell")).to_have_count(2)
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#map [href='/hosts/zz']")).to_be_focused()

    button(row, f"Change state of {HOST}").click()
    tab.keyboard.type("a new <fan>")
    audit(tab)
    tab.keyboard.press("Enter")
    drains = tab.locator("#drains")
    expect(drains).to_contain_text(re.compile(r"Draining.*a new <fan>.*By \S+@.*1 job remains:\s+<b>long 1", re.S))
    expect(row).to_contain_text("Disabled (d)")
    expect(button(row, f"Change state of {HOST}")).to_be_focused()
    audit(tab)

    button(tab, "Change state of @allhosts").click()
    tab.get_by_role("radio", name=re.compile("^Suspend")).check()
    button(tab.locator("#control"), "Suspend").click()
    expect(row).to_contain_text("Suspended (s)")
    eventually(lambda: " S " in cluster.run("qstat").stdout)
    button(tab, "Resume @allhosts").click()
    expect(row).not_to_contain_text("Suspended")

    cluster.run("qdel", 1)
    expect(drains).to_contain_text("No job remains")
    button(drains, "Put back in service").click()
    expect(drains).to_be_hidden()

    tab.get_by_label("Search hosts").fill("ZZ")
    expect(row).to_be_hidden()
    expect(tab.locator("#map .cell")).to_have_count(1)
    assert tab.evaluate("window.neverReloaded")
    tab.locator("#map .cell").click()
    expect(tab.locator("h1")).to_have_text("zz")


def edit_a_queue_against_someone_else_and_revert(cluster, tab):
    submit(cluster, "-h", "-l", "h_rt=2:0:0")
    tab.goto("/config/queues/all.q")
    tab.get_by_label("seq_no", exact=True).fill("first")
    tab.get_by_label("h_rt", exact=True).fill("1:00:00")
    tab.get_by_role("button", name="add a value of tmpdir").click()
    tab.keyboard.type("@allhosts")
    tab.keyboard.press("Tab")
    tab.keyboard.type("/scratch")
    tab.locator("#review").click()
    expect(tab.locator("#setting-seq_no")).to_contain_text('"first" is not a whole number')
    expect(tab.get_by_label("seq_no", exact=True)).to_be_focused()
    audit(tab)
    tab.get_by_label("seq_no", exact=True).fill("7")

    button(tab, "qconf text").click()
    text = tab.get_by_label("qconf text")
    expect(text).to_have_value(re.compile(r"tmpdir +/tmp,\[@allhosts=/scratch\]"))
    text.fill(text.input_value().replace("/bin/bash", "/bin/sh"))
    button(tab, "Fields").click()
    expect(tab.get_by_label("shell", exact=True)).to_have_value("/bin/sh")

    dialog = review(tab)
    expect(dialog).to_contain_text("1 waiting job could then never run")
    expect(dialog.locator("ins")).to_have_text(["7", "/bin/sh", "1:00:00", "/scratch"])
    audit(tab)
    cluster.run("qconf", "-mattr", "queue", "priority", "5", "all.q")
    button(dialog, "Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("changed after you opened it")
    assert "/scratch" not in cluster.run("qconf", "-sq", "all.q").stdout
    button(review(tab), "Save").click()
    expect(tab.locator("#toasts")).to_contain_text('Saved cluster queue "all.q"')
    assert re.search(r"priority +5\n.*/scratch.*h_rt +1:00:00", cluster.run("qconf", "-sq", "all.q").stdout, re.S)

    cluster.run("qrls", 2)
    tab.goto("/scheduler")
    expect(tab.locator("#backlog")).to_contain_text(re.compile("Can never run.*-l h_rt=2:00:00", re.S))

    tab.goto("/changes")
    tab.get_by_role("button", name="Revert").first.click()
    expect(tab.locator("dialog[open]")).to_contain_text("1 waiting job can never run now, and then could")
    button(tab.locator("dialog[open]"), "Revert").click()
    # The list changes before the page is loaded anew, and Chromium drops a visit that begins meanwhile.
    expect(tab.locator("#toasts")).to_contain_text("is reverted")
    expect(tab.locator("#changes li").first).to_contain_text("Reverts change")
    tab.goto("/scheduler")
    expect(tab.locator(".decisions")).to_contain_text("2.1")
    assert tab.locator("#lately .card").first.evaluate("card => card.scrollWidth <= card.clientWidth")
    follow(tab.get_by_role("link", name="The slowest"))
    audit(tab)


def make_and_remove_a_project_and_a_token(cluster, tab):
    tab.goto("/config/projects")
    follow(tab.get_by_role("link", name="Add the first"))
    tab.get_by_label("name", exact=True).fill("atlas")
    tab.get_by_role("group", name="acl", exact=True).get_by_label("arusers").check()
    follow(button(review(tab), "Create"))
    expect(tab.locator("h1")).to_contain_text("atlas")
    assert "acl arusers" in cluster.run("qconf", "-sprj", "atlas").stdout
    button(tab, "Delete").click()
    button(tab.locator("dialog[open]"), "Delete").click()
    expect(tab.locator("main")).to_contain_text("There is no project yet")

    tab.goto("/account")
    tab.get_by_label("What is it for?").fill("nightly")
    button(tab, "Create token").click()
    headers = {"Authorization": f"Bearer {tab.locator('#tokens pre').inner_text()}"}
    audit(tab)
    assert httpx.get(f"{cluster.url}/api/v1/hosts", headers=headers, trust_env=False).status_code == 200
    button(tab, "Revoke nightly").click()
    tab.locator("#confirm [value=yes]").click()
    expect(tab.locator("#tokens")).to_contain_text("There is no token yet")
    assert httpx.get(f"{cluster.url}/api/v1/hosts", headers=headers, trust_env=False).status_code == 401


def look_around_on_a_dark_phone(cluster, tab):
    submit(cluster)
    submit(cluster, "-l", "mem_free=99T")
    cluster.run("qmod", "-d", "all.q")
    tab.emulate_media(color_scheme="dark")
    tab.set_viewport_size({"width": 360, "height": 700})
    pages = ["/queues", "/queues/all.q", "/hosts", f"/hosts/{HOST}", "/scheduler", "/changes", "/account", "/config"]
    for url in [*pages, "/config/pes", "/config/pes/smp", "/config/pes/smp?tab=text"]:
        assert tab.goto(url).ok
        audit(tab)


def test_an_admins_day(cluster, tab):
    add_and_drain_a_host(cluster, tab)
    edit_a_queue_against_someone_else_and_revert(cluster, tab)
    make_and_remove_a_project_and_a_token(cluster, tab)
    look_around_on_a_dark_phone(cluster, tab)

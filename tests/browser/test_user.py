import json
import os
import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from support.browsing import audit, follow
from support.processes import eventually


def write_script(tab, text):
    tab.locator("#editor").click()
    tab.keyboard.press("Control+a")
    tab.keyboard.insert_text(text)


def button(tab, name, within="main"):
    return tab.locator(within).get_by_role("button", name=name, exact=True)


def press(tab, name, within="main"):
    button(tab, name, within).click()


def confirm(tab):
    tab.locator("#confirm [value=yes]").click()


def expect_state(tab, state):
    expect(tab.locator("#job-state")).to_have_text(state)


def test_a_job_is_submitted_watched_read_and_deleted(cluster, tab):
    follow(tab.get_by_role("link", name="Write a job"))
    waits = "until [ -e go ]; do sleep 0.1; done"
    write_script(
        tab, f"#!/bin/sh\n#$ -h -wd {cluster.work}\necho '<b>first</b>'; echo oops >&2\n{waits}\necho second\nsleep 99"
    )
    tab.keyboard.press("Control+Enter")
    expect_state(tab, "held")
    tab.evaluate("window.neverReloaded = true")

    cluster.run("qrls", 1)
    expect_state(tab, "running")
    expect(tab.locator(".log")).to_have_text("<b>first</b>")
    (cluster.work / "go").touch()
    expect(tab.locator(".log")).to_contain_text("second")
    tab.get_by_role("button", name="Errors").click()
    expect(tab.locator(".log")).to_have_text("oops")
    audit(tab)

    press(tab, "Suspend")
    expect_state(tab, "suspended")
    press(tab, "Resume")
    expect_state(tab, "running")
    press(tab, "Delete")
    confirm(tab)
    expect_state(tab, "deleted")
    expect(tab.locator(".log")).to_have_text("oops")
    assert tab.evaluate("window.neverReloaded")


def test_a_users_day(cluster, tab):
    audit(tab)
    write_an_array(cluster, tab)
    rerun_its_failed_task(tab)
    mend_a_job_that_can_never_run(cluster, tab)
    act_on_many(cluster, tab)
    read_a_huge_log(cluster, tab)
    export_the_history(tab)
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.emulate_media(color_scheme="dark")
    for path in "/", "/jobs/1", "/jobs":  # the last fetches nothing, which would be refused once it has signed out
        tab.goto(path)
        audit(tab)
    press(tab, "Menu", "header")
    press(tab, "Sign out", "header")
    expect(tab.get_by_text("gridweb login")).to_be_visible()


def write_an_array(cluster, tab):
    tab.goto("/submit")
    script, verdict = tab.locator("[name=script]"), tab.locator("#verdict")
    text = "\ufeff#!/bin/sh\r\n#$ -N sweep -l h_rt=0:5:0 # short\r\n"
    text += "[ $SGE_TASK_ID != 2 ] || [ -e mended ] || { >mended; exit 3; }\r\n"
    tab.locator("#upload").set_input_files({"name": "sweep.sh", "mimeType": "text/plain", "buffer": text.encode()})
    expect(tab.get_by_label("Time limit")).to_have_value("0:5:0")
    tab.get_by_label("Memory").fill("4")
    expect(verdict).to_contain_text("Did you mean 4G?")
    tab.get_by_label("Memory").fill("900T")
    expect(verdict).to_contain_text("It can never run")
    tab.get_by_label("Memory").fill("10M")
    tab.get_by_text("Array", exact=True).click()
    tab.get_by_label("Tasks").fill("1-3")
    expect(tab.locator("#commands")).to_contain_text("qsub -N sweep -l h_rt=0:5:0,mem_free=10M -t 1-3 sweep.sh")
    assert script.input_value().startswith(
        "#!/bin/sh\n#$ -N sweep -l h_rt=0:5:0 # short\n#$ -l mem_free=10M\n#$ -t 1-3\n"
    )

    (cluster.work / "my results").mkdir()
    tab.get_by_text("Files and arguments").click()
    tab.locator("[name=workdir]").fill(str(cluster.work))
    press(tab, "Browse for the working directory")
    press(tab, "my results")
    expect(tab.locator("#listing")).to_contain_text("no directories")
    press(tab, "Choose this directory")
    expect(tab.locator("[name=workdir]")).to_have_value(str(cluster.work / "my results"))

    press(tab, "Templates")
    tab.get_by_label("Save this job as").fill("nightly")
    follow(button(tab, "Save"))
    expect(tab.get_by_text("From your template “nightly”")).to_be_visible()
    expect(verdict).to_contain_text("It can start now")
    audit(tab)
    curl = tab.get_by_role("group", name="the curl command").inner_text().replace("/jobs", "/jobs/preview")
    token = {"GRIDWEB_TOKEN": cluster.run("gridweb", "token").stdout.strip(), "no_proxy": "*"}
    assert json.loads(subprocess.check_output(curl, shell=True, env=os.environ | token))["standing"] == "runnable"
    follow(button(tab, "Submit"))


def rerun_its_failed_task(tab):
    expect_state(tab, "failed")
    expect(tab.locator("#task-grid .succeeded")).to_have_count(2)
    expect(tab.locator("#tasks")).to_contain_text("exited with status 3")
    press(tab, "Run again")
    tab.get_by_label("Memory per slot").fill("20M")
    press(tab, "Run the failed tasks")
    expect_state(tab, "succeeded")
    expect(tab.locator("#task-grid a")).to_have_count(1)
    expect(tab.locator("#facts")).to_contain_text("mem_free=20M")


def mend_a_job_that_can_never_run(cluster, tab):
    tab.goto("/")
    cluster.run("qsub", "-cwd", "-N", "greedy", "-l", "mem_free=900T", "-b", "y", "true")
    cluster.run("qsub", "-cwd", "-N", "report", "-hold_jid", "greedy", "-b", "y", "true")
    tab.locator("#attention").get_by_role("link", name="greedy").click()
    expect(tab.locator("#why")).to_contain_text("900T mem_free")
    expect(tab.locator("#graph")).to_contain_text("report")
    follow(tab.get_by_role("link", name="Change", exact=True))
    audit(tab)
    tab.get_by_label("Memory").fill("")
    press(tab, "Save the changes")
    expect_state(tab, "succeeded")


def act_on_many(cluster, tab):
    tab.goto("/jobs")
    cluster.api().post("jobs", json=[{"command": "true", "name": f"later{n}", "start_after": 2**32} for n in range(3)])
    tab.get_by_label("Search by name or id").fill("LATER")
    rows = tab.locator("tbody tr")
    expect(rows).to_have_count(3)
    assert "search=LATER" in tab.url
    tab.get_by_label("Choose all").check()
    audit(tab)
    for action, state in ("Hold", "held"), ("Release", "deferred"), ("Delete", "deleted"):
        press(tab, action)
        if action == "Delete":
            confirm(tab)
        expect(rows.locator(".state")).to_have_text([state] * 3)


def read_a_huge_log(cluster, tab):
    command = "truncate -s 10G $SGE_STDOUT_PATH; echo the end; head -c 2500000 /dev/urandom >&2"
    job = cluster.run("qsub", "-cwd", "-terse", "-sync", "y", "-N", "huge", "-b", "y", command).stdout.split()[0]
    tab.goto(f"/jobs/{job}")
    expect(tab.locator(".extent")).to_have_text("binary data · the last 128 KiB of 10 GiB")
    assert tab.locator(".log").text_content().endswith("the end\n")
    press(tab, "Earlier")
    expect(tab.locator(".extent")).to_contain_text("the last 256 KiB")
    assert tab.request.get(f"/jobs/{job}/stderr").body() == (cluster.work / f"huge.e{job}").read_bytes()


def export_the_history(tab):
    follow(tab.get_by_role("link", name="History"))
    audit(tab)
    with tab.expect_download() as download:
        tab.get_by_role("link", name="CSV of the runs").click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 1 + tab.locator("#runs tbody tr").count()


def test_a_live_page_disturbs_nothing_and_survives_a_restart(cluster, tab, console_errors):
    held = {"command": "true", "hold": True}
    api = cluster.api()
    api.post("jobs", json=[held] * 30)
    tab.goto("/jobs")
    box = tab.get_by_label("Choose job 5", exact=True)
    box.check()
    where = box.bounding_box()
    api.post("jobs", json=held)
    expect(tab.locator("tbody tr")).to_have_count(31)
    expect(box).to_be_checked()
    expect(box).to_be_focused()
    assert abs(box.bounding_box()["y"] - where["y"]) < 2
    assert "GMT+9" in tab.locator("#job-5 time").get_attribute("title")

    tab.evaluate("document.addEventListener('htmx:ws:before:message:incoming', () => window.told = true)")
    tab.locator("#job-4 .gist").select_text()
    cluster.run("qdel", 4)
    eventually(lambda: tab.evaluate("window.told"))
    assert "user hold" in tab.evaluate("getSelection().toString()")
    tab.evaluate("getSelection().empty()")
    expect(tab.locator("#job-4 .state")).to_have_text("deleted")

    cluster.stop()
    expect(tab.locator("#socket-lost")).to_be_visible()
    cluster.start()
    cluster.run("qdel", 3)
    expect(tab.locator("#job-3 .state")).to_have_text("deleted")
    expect(tab.locator("#socket-lost")).to_be_hidden()
    # The browser and htmx each log a try that came while the server was down.
    console_errors[:] = [error for error in console_errors if "WebSocket" not in error and "htmx:ws:error" not in error]


def test_a_draft_is_restored_whole_and_can_be_discarded(cluster, tab):
    cluster.api().post("jobs", json={"script": "#!/bin/sh\ntrue\n", "args": ["a\nb"], "hold": True})
    tab.goto("/submit?job=1")
    arguments, start, name = (
        tab.get_by_label("Arguments"),
        tab.get_by_label("Not before"),
        tab.locator("[name=script_name]"),
    )
    expect(tab.locator("#restored")).to_be_hidden()
    tab.locator("#upload").set_input_files({"name": "mine.sh", "mimeType": "text/plain", "buffer": b"echo mine\n"})
    expect(name).to_have_value("mine.sh")
    arguments.fill("other")
    tab.get_by_text("When to start").click()
    start.fill("2090-01-02T03:04")
    tab.reload()
    expect(tab.get_by_text("Draft restored")).to_be_visible()
    assert [field.input_value() for field in (arguments, start, name)] == ["other", "2090-01-02T03:04", "mine.sh"]
    audit(tab)
    press(tab, "Discard the draft")
    assert [field.input_value() for field in (arguments, start, name)] == ["'a\nb'", "", "job.sh"]
    expect(tab.locator("#editor")).not_to_contain_text("mine")

    write_script(tab, "#$ -a 209006151200\ntrue")
    expect(start).to_have_value(re.compile("^2090-06-1"))
    write_script(tab, "true")
    expect(start).to_have_value("")

    (cluster.work / "logs").mkdir()
    tab.locator("[name=workdir]").fill(str(cluster.work))
    tab.locator("[name=stdout]").fill("logs/new/out.txt")
    press(tab, "Browse for the directory of the output")
    expect(tab.locator("#picked-path")).to_have_value(str(cluster.work / "logs"))


def test_the_output_and_the_verdict_come_back_after_a_failed_request(cluster, tab, console_errors):
    cluster.run("qsub", "-cwd", "-sync", "y", "-S", "/bin/sh", "-b", "y", "echo at last")
    for page, request, part, text in (
        ("/jobs/1", "**/piece?*", ".log", "at last"),
        ("/submit", "**/submit/check", "#verdict", "It can start now"),
    ):
        tab.route(request, lambda route: route.abort())
        with tab.expect_event("requestfailed"):
            tab.goto(page)
        tab.unroute(request)
        expect(tab.locator(part)).to_contain_text(text)
    console_errors[:] = [error for error in console_errors if "ERR_FAILED" not in error]

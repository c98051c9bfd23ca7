from playwright.sync_api import expect

from support.browsing import audit, follow
from support.processes import eventually


def enter(tab, line, shown):
    expect(tab.locator("#terminal-state")).to_have_text("Running.")
    tab.keyboard.type(f"{line}\n")
    expect(tab.locator("#terminal .xterm-rows")).to_contain_text(shown, timeout=90_000)


def test_a_terminal_starts_a_job_and_survives_a_reload(cluster, tab):
    cluster.skip_terminals_profiles()
    follow(tab.get_by_role("link", name="Terminal"))
    audit(tab)
    tab.get_by_label("Options, as for qlogin").fill("-r y")
    tab.get_by_role("button", name="Start").click()
    expect(tab.locator("#toasts")).to_contain_text("-r y is for batch jobs")
    tab.get_by_label("Options, as for qlogin").fill("-N typed -S /bin/sh")
    tab.get_by_role("button", name="Start").click()
    enter(tab, "word=é$((6*7)); echo $word $JOB_NAME", "é42 typed")
    tab.reload()
    enter(tab, "echo still $word", "still é42")
    expect(tab.locator("#terminal .xterm-rows")).to_contain_text("é42 typed")
    tab.keyboard.type("exit 3\n")
    expect(tab.locator("#terminal-state")).to_have_text("It has ended with status 3.")
    assert cluster.run("qstat").stdout == ""


def test_a_shell_opens_inside_a_running_job_and_ends_with_it(cluster, tab):
    cluster.skip_terminals_profiles()
    script = "#!/bin/sh\necho mine >$TMPDIR/note; touch up; until [ -e go ]; do sleep 0.1; done"
    cluster.run("qsub", "-cwd", "-S", "/bin/sh", "-l", "h_cpu=777", stdin=script)
    eventually((cluster.work / "up").exists)
    tab.goto("/jobs/1")
    tab.get_by_role("button", name="Open a shell").click()
    enter(tab, "echo $(cat $TMPDIR/note) $JOB_ID $(ulimit -t)", "mine 1 777")
    follow(tab.get_by_role("link", name="Terminal"))
    tab.get_by_role("link", name="A shell in job 1").click()
    enter(tab, "echo back $JOB_ID", "back 1")
    cluster.run("qmod", "-sj", 1)
    expect(tab.locator("#suspended")).to_be_visible()
    cluster.run("qmod", "-usj", 1)
    (cluster.work / "go").touch()
    expect(tab.locator("#hang-up")).to_be_hidden()
    with cluster.api() as api:
        assert api.get("jobs/1/wait").json()["state"] == "succeeded"


def test_a_terminal_says_why_it_waits_and_can_be_closed_meanwhile(cluster, tab):
    tab.goto("/terminal")
    tab.get_by_label("Options, as for qlogin").fill("-h")
    tab.get_by_role("button", name="Start").click()
    expect(tab.locator("#why")).to_contain_text("It is held by a user hold")
    expect(tab.locator("#terminal .xterm-focus")).to_be_visible()  # its script is listening
    tab.get_by_role("button", name="Close the shell").click()
    expect(tab.locator("#terminal-state")).to_have_text("Closed.")
    expect(tab.locator("#why")).to_be_hidden()

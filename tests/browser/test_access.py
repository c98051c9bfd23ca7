from playwright.sync_api import expect

from support.browsing import audit, follow

PASSWORD = "correct horse battery"


def test_a_manager_gives_a_password_and_disabling_ends_the_open_page(cluster, browser, tab):
    tab.goto("/account")
    follow(tab.get_by_role("link", name="Access"))
    tab.get_by_label("Unix user").fill("daemon")
    tab.get_by_label("New password").fill(PASSWORD)
    tab.get_by_label("Once more").fill(PASSWORD)
    follow(tab.get_by_role("button", name="Set password"))
    expect(tab.get_by_text("daemon's password is set.")).to_be_visible()

    theirs = browser.new_context(base_url=cluster.url).new_page()
    theirs.goto("/")
    audit(theirs)
    theirs.get_by_label("User name").fill("daemon")
    theirs.get_by_label("Password").fill(PASSWORD)
    with theirs.expect_websocket():
        theirs.get_by_role("button", name="Sign in").click()

    tab.get_by_label("User to disable").fill("daemon")
    tab.get_by_role("button", name="Disable").click()
    follow(tab.locator("#confirm button[value=yes]"))
    expect(tab.get_by_role("button", name="Enable daemon")).to_be_visible()
    audit(tab)
    expect(theirs.get_by_text("This page is no longer kept up to date")).to_be_visible()

    tab.goto("/api/v1/docs")  # under the same policy, with no error on the console
    expect(tab.locator(".opblock").first).to_be_visible()

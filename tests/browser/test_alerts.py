from playwright.sync_api import expect

from support.settings import with_values


def test_an_operator_sees_an_alert_on_the_overview_and_dismisses_it(cluster, tab):
    changed = with_values(cluster.run("qconf", "-sconf").stdout, jsv_url=cluster.work / "<missing>")
    (cluster.work / "global").write_text(changed)
    cluster.run("qconf", "-Mconf", "global")
    cluster.run("qsub", "-b", "y", "true", check=False)
    expect(tab.locator("#alerts")).to_contain_text('<missing>" cannot be started')
    assert [alert["key"] for alert in cluster.api().get("alerts").json()] == ["jsv"]
    tab.get_by_role("button", name="Dismiss").click()
    expect(tab.locator("#toasts")).to_contain_text("Dismissed.")
    expect(tab.locator("#alerts")).to_have_count(0)

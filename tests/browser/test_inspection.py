from playwright.sync_api import expect

from support import mpi
from support.browsing import audit
from support.processes import eventually


@mpi.needs_tracing
def test_inspect_names_and_draws_a_deadlock(cluster, tab):
    def inspect_again():
        with tab.expect_response("**/inspect/result*", timeout=180_000):
            tab.get_by_role("button", name="Inspect again").click()
        expect(tab.locator("#looking")).to_be_hidden()
        return tab.locator("#verdict").inner_text()

    mpi.start_locally(cluster, "unexpected")
    tab.goto("/jobs/1")
    tab.get_by_role("link", name="Inspect").click()
    expect(tab.locator("#verdict")).to_be_visible(timeout=180_000)
    said = eventually(lambda: "Deadlock: 3 of 3 ranks" in (text := inspect_again()) and text, 180)
    assert "Rank 0 waits in MPI_Recv for rank 2, which waits in MPI_Recv for rank 1, which" in said
    assert mpi.HANGS["unexpected"].mismatch in said
    expect(tab.locator(".waits .in-cycle")).to_have_count(3)
    expect(tab.locator(".rank").first).to_contain_text("Unexpected messages From 2, tag 7, 16 B")
    expect(tab.locator("#stacks details").first).to_contain_text("Ranks 0-2 MPI_Recv")
    expect(tab.locator("#stack-1")).to_contain_text("mistype_the_tag hang.c:")
    for width in 1280, 380:
        tab.set_viewport_size({"width": width, "height": 900})
        audit(tab)
    cluster.run("qdel", 1)
    eventually(lambda: not cluster.run("qstat").stdout)
    inspect_again()
    expect(tab.locator("#verdict")).to_have_text("Job 1 is not running.")

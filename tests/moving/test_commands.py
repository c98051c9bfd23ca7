"""The four commands, against a running server."""

import json

from support.accounting import line
from support.settings import with_values


def test_export_simulate_apply_and_import(cluster):
    def gridweb(*arguments, **options):
        return cluster.run("gridweb", *arguments, **options)

    data, site, accounting = ("--data", cluster.data), cluster.work / "site", cluster.work / "accounting"
    cluster.run("qsub", "-sync", "y", "-b", "y", "-shell", "n", "-cwd", "true")
    gridweb("export", site)
    assert gridweb("apply", site, "--check").stdout == "Nothing differs.\n"
    queue = site / "cqueues" / "all.q"
    queue.write_text(with_values(queue.read_text(), slots=500))
    accounting.write_text("".join(line(number) for number in range(2, 502)))

    replays = json.loads(gridweb("simulate", accounting, "--propose", site, "--json", *data).stdout)["replays"]
    assert replays["present"]["waits"]["mean"] > 0 == replays["proposed"]["waits"]["mean"]
    assert "Mean wait" in gridweb("simulate", accounting, "--present", site).stdout

    assert gridweb("apply", site, "--check", check=False).returncode == 3
    unasked = gridweb("apply", site, check=False)
    assert "+ slots 500" in unasked.stdout and "--yes" in unasked.stderr
    assert "Applied" in gridweb("apply", site, "--yes").stdout
    with cluster.api() as api:
        files = api.get("config-files").json()
        assert "500" in files["files"]["cqueues/all.q"]
        assert api.post("config-files?dry_run=true", json=files).json()["differences"] == []

    (site / "operators").write_text("ann\n")
    (site / "jobseqnum").write_text("900\n")
    said = gridweb("import", site, "--accounting", accounting, "--yes", *data).stdout
    assert 'add    operator "ann"' in said and "500 records" in said
    assert (
        cluster.run("qsub", "-terse", "-sync", "y", "-b", "y", "-shell", "n", "-cwd", "true").stdout.split()[0] == "901"
    )
    assert cluster.run("qconf", "-so").stdout == "ann\n"
    assert cluster.run("qacct", "-o", "ann").stdout.split()[-7] == "50000"
    assert json.loads(gridweb("simulate", "--json", *data).stdout)["jobs"] == 502
    assert "No such file" in gridweb("simulate", "absent", *data, check=False).stderr

"""A real Grid Engine is imported into a Gridweb on its master host, and both are then asked the same. Needs root."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from gridweb.language.configuration.files import key_and_value, logical_lines
from gridweb.language.configuration.layout import LAYOUT
from support.processes import eventually

HERE = Path(__file__).parent
LAB, CHECKOUT = HERE.parent / "lab", HERE.parents[1]
CACHE = Path(os.environ.get("LAB_CACHE", "/tmp/gridlab/cache"))
TOTALS = ["", "-o", "-g", "-h", "-q", "-P", "-D", "-A", "-pe", "-slots", "-o user1 -h", "-d 1 -o"]


class Site:
    def __init__(self):
        self.name = f"import-{os.getpid()}"
        CACHE.mkdir(parents=True, exist_ok=True)
        self.host("flock", CACHE / "gridweb.lock", LAB / "systems" / "gridweb", "prepare")
        self.bin = self.host(LAB / "systems" / "gridweb", "venv").strip() + "/bin"

    def host(self, *command, stdin=""):
        env = os.environ | {"LAB_CACHE": str(CACHE)}
        done = subprocess.run(command, input=stdin, cwd=CHECKOUT, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def theirs(self, script):
        return self.host(LAB / "lab", "run", self.name, "bash", "-ec", f"export SGE_SINGLE_LINE=1\n{script}")

    def ours(self, script):
        return self.theirs(f"PATH={self.bin}:$PATH GRIDWEB_DATA=/srv/gridweb; export GRIDWEB_DATA\n{script}")

    def answers(self, questions):
        """Of both, by question."""
        script = "".join(f"echo '>>> {question}'; {question}\n" for question in questions)
        for ask in self.theirs, self.ours:
            yield dict(part.split("\n", 1) for part in ask(script).split(">>> ")[1:])


@pytest.fixture(scope="module")
def site():
    made = Site()
    try:
        made.host(LAB / "lab", "up", made.name, "sge")
        made.theirs((HERE / "rich-site").read_text())
        made.ours("setsid -f gridweb up --no-agent >/srv/gridweb.log 2>&1")
        eventually(lambda: "Ctrl-C" in made.ours("cat /srv/gridweb.log"), 180)
        made.dry_run = made.ours("gridweb import --dry-run; echo PEs: $(qconf -spl)")
        made.report = made.ours("gridweb import --yes")
        yield made
        assert made.ours("gridweb check") == "All is consistent.\n"
    finally:
        made.host(LAB / "lab", "down", made.name)


def meaning(text):
    """Without what hosts report, and whatever the letter case, the separators and the order of lines."""
    settings = (key_and_value(line) for line in logical_lines(text.lower()))
    return sorted(
        (key, re.split(r"[\s,]+", value)) for key, value in settings if key not in ("load_values", "processors")
    )


def table(text):
    rows = sorted(line.split() for line in text.splitlines() if "===" not in line)
    return [[float(word) if re.fullmatch(r"[0-9.]+", word) else word for word in row] for row in rows]


def test_the_dry_run_changes_nothing_and_names_what_stays_behind(site):
    assert site.dry_run.endswith("PEs: mpi smp\n")
    for said in 'add    cluster queue "short.q"', "stay with Grid Engine: 8", "night.q@node2", "ENABLE_FORCED_QDEL":
        assert said in site.dry_run and said in site.report
    assert "left out" not in site.report


def test_both_show_the_same_configuration(site):
    questions = ["qconf -sconf global", "qconf -se global"]
    for place in LAYOUT.values():
        questions.append(f"qconf {place.names or place.show}")
        names = site.theirs(questions[-1]).split() if place.names else []
        questions += [f"qconf {place.show} {name}" for name in names]
    theirs, ours = site.answers(questions)
    assert len(theirs) > 45
    for question, answer in theirs.items():
        assert meaning(ours[question]) == meaning(answer), question


def test_both_give_the_same_totals(site):
    theirs, ours = site.answers([f"qacct {options}" for options in TOTALS])
    for question, answer in theirs.items():
        rows = table(answer)
        assert len(rows) > 1, question
        assert table(ours[question]) == [pytest.approx(row, abs=0.0011) for row in rows], question  # rounded sums


def test_a_repeat_adds_only_what_is_new_and_new_ids_are_higher(site):
    assert site.ours("gridweb import --yes").endswith("Nothing differs.\n")
    site.theirs("qrls 8; until qacct -j 8; do sleep 0.5; done")
    assert "Accounting records: 1 new" in site.ours("gridweb import --yes --only accounting")
    assert site.ours("qsub -terse -h -b y true") == "9\n"


def test_saved_files_are_the_same_source_and_serve_a_simulation(site):
    site.theirs("bash /usr/share/gridengine/util/upgrade_modules/save_sge_config.sh /srv/saved")
    site.ours("gridweb export --qconf /usr/bin/qconf /srv/exported")
    for directory in "/srv/saved", "/srv/exported":
        said = site.ours(f"gridweb import {directory} --dry-run --only configuration")
        assert not re.search(r"(?m)^(change|remove) |left out", said), said
    said = " ".join(site.ours("gridweb simulate --present /srv/exported $SGE_ROOT/default/common/accounting").split())
    assert "Jobs that never ran 0" in said

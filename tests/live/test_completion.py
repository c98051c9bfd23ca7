import subprocess

from support.processes import BIN

PRESS_TAB = """
    eval "$(gridweb completion)"
    COMP_WORDS=("$@")
    $(complete -p "$1" | grep -o '_[a-z_]*') "$1" "${@: -1}" "${@: -2:1}"
    echo "${COMPREPLY[@]}"
"""


def test_tab_completes_options_names_and_jobs(cluster):
    def completed(line):
        env = cluster.env | {"PATH": f"{BIN}:{cluster.env['PATH']}"}
        return subprocess.check_output(["bash", "-c", PRESS_TAB, "-", *line.split(" ")], env=env, text=True).split()

    cluster.run("qsub", "-h", "-b", "y", "true")
    assert completed("qsub -hold_jid_") == ["-hold_jid_ad", "-hold_jid_fail", "-hold_jid_ok"]
    assert completed("qsub -q ") == completed("qmod -d a") == ["all.q"]
    assert completed("qsub -l h_v") == ["h_vmem"]
    assert completed("qdel ") == ["1"]
    assert completed("gridweb join") == ["join-token"]
    assert completed("gridweb up --no") == ["--no-agent"]
    assert completed("qsub job") == []  # so bash offers files

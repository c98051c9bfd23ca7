"""How each batch system is set up and driven by its commands."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Commands:
    setup: str  # run by root: 64 slots a node and one licence called seat
    submit: str  # prints the job's id; each job gets two output files
    array: str
    after: str
    hold: str
    seat: str
    release: str
    listing: str
    detail: str
    delete: str


GRID_ENGINE = Commands(
    setup=r"""
        qconf -mattr queue slots 64 all.q
        { qconf -sc; echo 'seat seat INT <= YES YES 0 0'; } >complexes; qconf -Mc complexes
        qconf -mattr exechost complex_values seat=1 global
    """,
    submit="qsub -terse -cwd",
    array="-t 1-{}",
    after="-hold_jid {}",
    hold="-h",
    seat="-l seat=1",
    release="qrls {}",
    listing="qstat",
    detail="qstat -j {}",
    delete="qdel -u user1",
)
SLURM = Commands(
    setup="echo Licenses=seat:1 >>/etc/slurm/slurm.conf; scontrol reconfigure",
    submit="sbatch --parsable -o job.o%j -e job.e%j",
    array="-a 1-{}",
    after="-d afterany:{}",
    hold="-H",
    seat="-L seat",
    release="scontrol release {}",
    listing="squeue",
    detail="scontrol show job {}",
    delete="scancel -u user1",
)
# Triples Son of Grid Engine's throughput. Untuned, every job runs Debian's wrapper script, loads hwloc's
# plugins, closes each possible descriptor and searches /proc.
SGE_TUNING = r"""
    edit() { qconf "$1" | sed -E "$4" >"$3"; qconf "$2" "$3"; }
    edit -ssconf -Msconf sched 's/^(schedd_job_info|report_pjob_tickets) .*/\1 false/'
    edit -sconf -Mconf global 's/^(login_shells) .*/\1 none/; s/^(load_report_time) .*/\1 0:0:40/
        s/^(execd_params) .*/\1 ENABLE_ADDGRP_KILL=false,PDC_INTERVAL=NEVER/
        s|^(shepherd_cmd) .*|\1 /usr/lib/gridengine/sge_shepherd|'
    for pid in $(pgrep -x sge_execd); do prlimit --nofile=1024 -p "$pid"; done
    for dir in $(compgen -G '/usr/lib/*/hwloc'); do for i in 1 2 3; do on node$i mount -t tmpfs none $dir; done; done
    sleep 5  # the nodes fetch the configuration after their next load report
"""
GRIDWEB_SETUP = r"""
    qconf -sconf | sed -E 's/^(load_report_time) .*/\1 0:0:40/' >global; qconf -Mconf global  # the default
    install -m 644 /var/spool/gridweb/ca.crt /srv
"""
GRIDWEB = replace(GRID_ENGINE, setup=GRID_ENGINE.setup + GRIDWEB_SETUP)
COMMANDS = {
    "sge": replace(GRID_ENGINE, setup=GRID_ENGINE.setup + SGE_TUNING),
    "slurm": SLURM,
    "gridweb": GRIDWEB,
    "gridweb-scaled": GRIDWEB,
}

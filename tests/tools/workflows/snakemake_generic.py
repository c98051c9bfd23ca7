from snakefile_runs import check

check(
    *("--executor", "cluster-generic"),
    *("--cluster-generic-submit-cmd", "qsub -terse -cwd -V -pe smp {threads}"),
    *("--cluster-generic-cancel-cmd", "qdel"),
)

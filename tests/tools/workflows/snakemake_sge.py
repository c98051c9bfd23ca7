from snakefile_runs import check

check("--executor", "sge", "--sge-pe", "smp", "--sge-init-seconds-before-status-checks", "2")

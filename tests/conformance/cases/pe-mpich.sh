# MPICH's mpirun finds the granted slots by itself and starts its ranks on every host through qrsh -inherit.
add_pe hydra 2 control_slaves=TRUE job_is_first_task=FALSE
put user1 job.sh <<'END'
#!/bin/sh
mpirun.mpich sh -c 'echo "$(hostname): one of $PMI_SIZE ranks in job $JOB_ID"' >ranks
echo "exit $?"
END
quietly as user1 qsub -V -o out -j y -pe hydra 6 -masterq all.q@node1 job.sh
wait_idle
cat /home/user1/out
sort /home/user1/ranks

# A task starts tasks from a slave host, tasks on a host share a TMPDIR, and suspension reaches them.
add_pe tight 2 control_slaves=TRUE job_is_first_task=FALSE
put user1 task.sh <<'END'
#!/bin/sh
echo $$ >pid
until [ -e go ]; do sleep 0.1; done
END
put user1 job.sh <<'END'
#!/bin/sh
qrsh -inherit -nostdin -V node2 qrsh -inherit -nostdin node3 hostname
qrsh -inherit -nostdin node2 'echo shared >$TMPDIR/note; ./task.sh' &
until [ -s pid ]; do sleep 0.1; done
qrsh -inherit -nostdin node2 'cat $TMPDIR/note'
touch ready
wait
END
quietly as user1 qsub -V -t 3 -o out -j y -pe tight 6 -masterq all.q@node1 job.sh
cd /home/user1
eventually test -e ready
stopped() { [[ $(ps -o stat= -p "$(cat pid)") == T* ]]; }
quietly qmod -sj 1
eventually stopped
echo 'the task is stopped'
quietly qmod -usj 1
touch go
wait_idle
cat out

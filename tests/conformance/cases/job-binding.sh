# -binding gives each job cores of its own, leaves one unbound if there are none, and is shown in full by qstat.
set_queue all.q hostlist=node1
add_pe local '$pe_slots'
for request in linear linear:2 'env linear:1:0,1' 'pe striding:2:1' striding:2:2:0,0 explicit:0,0:0,1; do
  id=$(as user1 qsub -terse -h -binding $request -b y true)
  qstat -j "$id" | grep '^binding'
  qstat -j "$id" -xml | grep '<BN_'
done
quietly qalter -binding env linear:1 1
qstat -u '*' -r | grep Binding
qstat -u '*' -r -xml | grep '<binding>'
for request in linear:x striding:2 explicit: explicit:0,0:0,0 round:1 linear:0; do
  refused binding as user1 qsub -binding $request -b y true
done
clear_jobs
put user1 show.sh <<'END'
#!/bin/sh
#$ -j y
echo "SGE_BINDING: ${SGE_BINDING+set}" $(cat "${PE_HOSTFILE-/dev/null}")
sleep "$1"
END
first=$(as user1 qsub -terse -o first -binding linear:1 show.sh 300)
eventually test -s /home/user1/first
quietly as user1 qsub -sync y -o second -binding set linear:1:0,0 show.sh 0
quietly qdel "$first"
wait_idle
quietly as user1 qsub -sync y -o third -binding env explicit:0,0 show.sh 0
wait_idle
quietly as user1 qsub -sync y -o fourth -pe local 2 -binding pe linear:1 show.sh 0
cd /home/user1
grep '' first second third fourth

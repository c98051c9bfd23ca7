# qstat -g t and qhost -j give each slot of a parallel job a line; -r, -pri and -s hj, hd and ha describe and choose jobs.
hosts_in_order
add_pe mpi '$fill_up'
add_pe smp '$pe_slots' job_is_first_task=FALSE
sleeper user1 wide -pe mpi 5
wait_state 1 r
sleeper user1 local -pe smp 2
wait_state 2 r
sleeper user1 array -h -t 1-3
sleeper user1 by-task -t 1-3 -hold_jid_ad array
sleeper user1 by-job -hold_jid wide,2 -pe 'm*' 2-
sleeper user1 later -a 203701010000
as user1 qstat -g t -s r | mask
qhost -q -j -h node2 | tail -n +5 | mask
as user1 qstat -r -s hj | mask
as user1 qstat -pri -s r | mask
for state in hu hd hj ha; do echo "$state:" $(as user1 qstat -s $state | awk 'NR > 2 { print $3 }'); done

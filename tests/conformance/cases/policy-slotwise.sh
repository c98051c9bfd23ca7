# Slotwise preemption counts the subordinate's own jobs, and leaves out those that their owner has suspended.
add_queue low.q hostlist=node1
add_queue high.q hostlist=node1 'subordinate_list=slots=2(low.q)'
for n in 1 2; do sleeper user1 "low$n" -q low.q; wait_state "$n" r; sleep 2; done
sleeper user1 low3 -q low.q
wait_state 3 S
placed
quietly qmod -sj 1
wait_state 3 r
placed
quietly qmod -usj 1
wait_state 3 S
sleeper user2 high -q high.q
wait_state 4 r
wait_state 2 S
placed
queue_states -q low.q

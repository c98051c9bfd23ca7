# Quotas filter by access list, project, PE and host, bind parallel jobs, and bound requests that are not consumed.
hosts_in_order
set_sched weight_ticket=0 weight_urgency=0
add_complex 'ram ram MEMORY <= YES YES 0 0'
offer global ram=100G
add_pe mpi '$fill_up'
add_project wing
quietly qconf -au user1,user2 staff
quietly conf -Arqs <<'END'
{
name a
enabled TRUE
limit users {@staff} projects * pes {*} hosts {@allhosts} to slots=3,ram=10G
limit users !user3,@staff projects !* to h_rt=1:00:00
limit name the_rest users {*} hosts !node1 to slots=2
}
{
name b
enabled TRUE
limit to ram=50G
}
END
sleeper user1 wide -P wing -pe mpi 5 -l ram=512M
wait_state 1 r
sleeper user2 short -l h_rt=100
sleeper user2 long -l h_rt=5000
sleeper user3 few -pe mpi 1-9 -q '*@node3'
wait_state 4 r
settle
placed
qquota -u '*' -l slots,ram | sed 's/ *$//'
echo "== chosen"
qquota -u user1 -h node2 -l slots
qquota -u user3 -l slots -xml | sed 1,2d

# What qhold, qrls, qmod, qdel and qresub say of array tasks and of what they refuse, and how they exit.
sleeper user1 array -h -t 1-4
try as user1 qrls 1.2
wait_state 1 'hqw r'
try as user1 qrls 1.2
try as user1 qhold 9
try as user2 qhold 1
try as user1 qhold -h o 1
try as user1 qmod -sj 1.2
try as user1 qmod -sj 1.2
try as user1 qmod -usj 1.2
try qmod -e all.q@node1
try qmod -d nowhere
try as user1 qresub 9
try qdel array
try qdel -u user2
try as user1 qdel 1.7-9
try as user1 qdel 1.1-3
try as user1 qdel 1 -t 4
wait_idle

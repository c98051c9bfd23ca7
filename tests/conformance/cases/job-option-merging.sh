# Across sources -q replaces, while -hold_jid and -m add up; #$ lines know quotes and comments, and -soft ends with its line.
add_queue other.q
quietly qmod -d '*'
put user1 job.sh <<'END'
#!/bin/sh
#$ -q all.q -m b # -N commented
#$-q other.q -o "two words"
 #$ -N indented
#$ -soft -l arch=lx-amd64
#$ -l h_rt=0:1:0 -hold_jid 1
END
show() { qstat -j "$1" | grep -E '^(job_name|mail_options|stdout_path_list|.*(resource|queue)_list|jid_predecessor_list):'; }
as user1 qsub -terse -b y true
as user1 qsub -terse job.sh
show 2
as user1 qsub -terse -q all.q@node1 -m e -hold_jid 2 job.sh
show 3

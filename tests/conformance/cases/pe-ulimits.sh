# A parallel job's ulimits on CPU time, data, stack and address space are multiplied by its slots, and the others are not.
add_pe local '$pe_slots'
put user1 limits.sh <<'END'
#!/bin/bash
for flag in t d s v m c f; do echo "ulimit -$flag: soft $(ulimit -S$flag), hard $(ulimit -H$flag)"; done
END
quietly as user1 qsub -sync y -o log -pe local 3 -l h_cpu=100,s_cpu=90,h_data=1000M,s_data=900M,h_stack=10M,s_stack=9M \
  -l h_vmem=2000M,s_vmem=1800M,h_rss=100M,s_rss=90M,h_core=10M,s_core=9M,h_fsize=10M,s_fsize=9M limits.sh
cat /home/user1/log

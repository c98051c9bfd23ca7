# What docs/tools.md asks of an admin, and room for all the workflows at once.
set -eu
qconf -mattr queue slots 16 all.q
printf '%s\n' 'pe_name smp' 'slots 999' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' \
  'stop_proc_args NONE' 'allocation_rule $pe_slots' 'control_slaves FALSE' 'job_is_first_task TRUE' \
  'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >smp
qconf -Ap smp
qconf -mattr queue pe_list smp all.q
printf '%s\n' 'name science' 'oticket 0' 'fshare 0' 'acl NONE' 'xacl NONE' >science
qconf -Aprj science

{ qconf -sc; echo 'tmem tmem MEMORY <= YES NO 0 0'; echo 'tscratch tscratch MEMORY <= YES NO 0 0'; } >complexes
qconf -Mc complexes
qconf -aattr exechost complex_values tmem=1024G,tscratch=1024G global

if command -v gridweb >/dev/null; then
  gridweb drmaa /srv/drmaa
  echo DRMAA_LIBRARY_PATH=/srv/drmaa/libdrmaa.so >>env
else
  echo DRMAA_LIBRARY_PATH=/usr/lib/gridengine-drmaa/lib/libdrmaa.so.1.0 LD_PRELOAD=libjemalloc.so.2 >>env
fi

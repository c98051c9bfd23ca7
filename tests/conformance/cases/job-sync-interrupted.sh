# Ctrl-C or SIGTERM to a waiting qsub -sync y deletes its job.
for signal in INT TERM; do
  as user1 bash -c '
    set -m
    qsub -sync y -b y -j y -o /dev/null sleep 300 >/dev/null 2>&1 &
    until qstat -s r | grep -q " r "; do sleep 0.2; done
    sleep 2
    kill -$0 $!
    wait $!
    echo "$0 gives exit $?"' $signal 2>/dev/null
  wait_idle
done

#!/bin/sh
# job.sh KIND NUMBER SECONDS: writes down that it starts, and with which status it is about to end.
task=${SGE_TASK_ID#undefined}
me="$JOB_NAME $JOB_ID ${task:=1}"
say() { echo "$me $*" >>/srv/jobs.log; }

say start "$HOSTNAME" $PPID
case $1 in
rerunnable | hostage) # the kernel drops the lock when the last process of this copy has died
  exec 9>>"/srv/locks/$JOB_NAME"
  flock -n 9 || say overlap
  ;;
parallel)
  slave=$(tail -n 1 "$PE_HOSTFILE")
  said=$("$SGE_BINARY_PATH/qrsh" -inherit -nostdin "${slave%% *}" \
    "echo $me task \$HOSTNAME \$PPID >>/srv/jobs.log; sleep $3; echo from-$JOB_NAME; exit 6" 2>&1)
  say qrsh $? $said
  ;;
esac
[ "$3" = 0 ] || [ "$RESTARTED" = 1 ] || sleep "$3"
status=$((($2 + task) % 5))
say end $status
exit $status

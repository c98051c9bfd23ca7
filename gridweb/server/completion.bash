# Completes Gridweb's commands. Options come from their own help, and names from the cluster.
_gridweb_candidates() { # COMMAND PREVIOUS_WORD WORD
  case $1:$2:$3 in
    gridweb:gridweb:*) "${COMP_WORDS[0]}" --help | sed -nE 's/^    ([a-z][-a-z]*)( .*)?$/\1/p' ;;
    gridweb:*:-*) "${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help | grep -oE -- '--[a-z][-a-z]*' ;;
    gridweb-agent:*:-*) "${COMP_WORDS[0]}" --help | grep -oE -- '--[a-z][-a-z]*' ;;
    gridweb*) ;;
    *:*:-*) "${COMP_WORDS[0]}" -help | sed -nE 's/^ +\[(-[^] ]+).*/\1/p' ;;
    *:-q:* | *:-masterq:* | qconf:-[smd]q:* | qmod:-[de]:* | qmod:-*q:*) qconf -sql ;;
    *:-pe:* | qconf:-[smd]p:*) qconf -spl ;;
    *:-P:* | qconf:-[smd]prj:*) qconf -sprjl ;;
    *:-ckpt:* | qconf:-[smd]ckpt:*) qconf -sckptl ;;
    *:-l:* | *:-F:*) qconf -sc | awk '!/^#/ { print $1 }' ;;
    qhost:-h:* | qacct:-h:* | qconf:-[smd]e:*) qconf -sel ;;
    qconf:-[smd]hgrp*) qconf -shgrpl ;;
    *:-u:* | *:-U:*) compgen -u ;;
    qstat:-j:* | *:-hold_jid*:* | qdel:* | qhold:* | qrls:* | qalter:* | qresub:* | qmod:*)
      qstat | awk '$1 ~ /^[0-9]+$/ { print $1 }' ;;
  esac
}

_gridweb_complete() {
  local candidate
  COMPREPLY=()
  # Not compgen -W, which would expand what a name holds.
  while IFS= read -r candidate; do
    [[ $candidate == "$2"* ]] && COMPREPLY+=("$candidate")
  done < <(_gridweb_candidates "${1##*/}" "${3##*/}" "$2" 2>/dev/null | sort -u)
}

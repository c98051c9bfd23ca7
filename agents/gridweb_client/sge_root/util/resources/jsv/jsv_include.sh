# shellcheck shell=sh
# The functions for a job submission verifier in shell. A verifier sources this file, defines jsv_on_start and
# jsv_on_verify, and calls jsv_main.
#
# Whatever a submitter wrote stays data: `eval` sees only checked names, and never a value.

: "${jsv_logging_enabled:=false}" # true traces the protocol on standard error
_jsv_known_param='' _jsv_known_env=''

jsv_script_log() { [ "$jsv_logging_enabled" != true ] || printf '%s\n' "$*" >&2; }

jsv_send_command() {
  jsv_script_log "<<< $*"
  printf '%s\n' "$*"
}

# The store. KIND is param or env, and a value lives in the variable jsv_KIND_NAME.

_jsv_is_name() { case $1 in '' | *[!A-Za-z0-9_]*) return 1 ;; esac }

_jsv_has() { _jsv_is_name "$2" && eval "[ -n \"\${jsv_$1_$2+set}\" ]"; } # KIND NAME

_jsv_load() { # KIND NAME: into _jsv_value
  _jsv_value=''
  ! _jsv_has "$1" "$2" || eval "_jsv_value=\$jsv_$1_$2"
}

_jsv_print() { # KIND NAME
  _jsv_load "$1" "$2"
  printf '%s\n' "$_jsv_value"
}

_jsv_keep() { # KIND NAME VALUE
  _jsv_is_name "$2" || return 0
  _jsv_has "$1" "$2" || eval "_jsv_known_$1=\"\$_jsv_known_$1 $2\""
  eval "jsv_$1_$2=\$3"
}

_jsv_forget() { ! _jsv_has "$1" "$2" || unset "jsv_$1_$2"; } # KIND NAME

_jsv_each() { # ACTION KIND NAMES: by eval, since a verifier may have changed IFS
  eval "for _jsv_name in $3; do $1 $2 \"\$_jsv_name\"; done"
}

_jsv_show() { # KIND NAME
  _jsv_load "$1" "$2"
  ! _jsv_has "$1" "$2" || jsv_log_info "got $1: $2='$_jsv_value'"
}

_jsv_truth() { if "$@"; then echo true; else echo false; fi; }

# Parameters.

jsv_is_param() { _jsv_truth _jsv_has param "$1"; }
jsv_get_param() { _jsv_print param "$1"; }
jsv_del_param() { jsv_set_param "$1" ''; }
jsv_show_params() { _jsv_each _jsv_show param "$_jsv_known_param"; }

jsv_set_param() {
  if [ -n "${2-}" ]; then _jsv_keep param "$1" "$2"; else _jsv_forget param "$1"; fi
  jsv_send_command "PARAM $1 ${2-}"
}

jsv_clear_params() {
  _jsv_each _jsv_forget param "$_jsv_known_param"
  _jsv_known_param=''
}

# Parameters that are lists of NAME or NAME=VALUE.

_jsv_find() { # PARAMETER NAME: into _jsv_before, _jsv_entry and _jsv_after, with commas at their inner ends
  _jsv_load param "$1"
  _jsv_before='' _jsv_after=${_jsv_value:+$_jsv_value,}
  while [ -n "$_jsv_after" ]; do
    _jsv_entry=${_jsv_after%%,*} _jsv_after=${_jsv_after#*,}
    [ "${_jsv_entry%%=*}" != "$2" ] || return 0
    _jsv_before=$_jsv_before$_jsv_entry,
  done
  _jsv_entry=''
  return 1
}

jsv_sub_is_param() { _jsv_truth _jsv_find "$1" "$2"; }

jsv_sub_get_param() {
  _jsv_find "$1" "$2" || :
  case $_jsv_entry in *=*) printf '%s\n' "${_jsv_entry#*=}" ;; *) echo ;; esac
}

jsv_sub_add_param() {
  _jsv_find "$1" "$2" || :
  _jsv_list=$_jsv_before$2${3:+=$3},$_jsv_after
  jsv_set_param "$1" "${_jsv_list%,}"
}

jsv_sub_del_param() {
  _jsv_find "$1" "$2" || return 0
  _jsv_list=$_jsv_before$_jsv_after
  jsv_set_param "$1" "${_jsv_list%,}"
}

# The job's variables, once jsv_on_start has asked for them.

jsv_send_env() { jsv_send_command 'SEND ENV'; }
jsv_is_env() { _jsv_truth _jsv_has env "$1"; }
jsv_get_env() { _jsv_print env "$1"; }
jsv_mod_env() { jsv_add_env "$@"; }
jsv_show_envs() { _jsv_each _jsv_show env "$_jsv_known_env"; }

jsv_add_env() {
  _jsv_keep env "$1" "${2-}"
  jsv_send_command "ENV ADD $1 ${2-}"
}

jsv_del_env() {
  _jsv_forget env "$1"
  jsv_send_command "ENV DEL $1"
}

jsv_clear_envs() {
  _jsv_each _jsv_forget env "$_jsv_known_env"
  _jsv_known_env=''
}

# Messages and results.

jsv_log_info() { jsv_send_command "LOG INFO $*"; }
jsv_log_warning() { jsv_send_command "LOG WARNING $*"; }
jsv_log_error() { jsv_send_command "LOG ERROR $*"; }

_jsv_result() { # the first one for a job counts
  [ "$_jsv_decided" = true ] || jsv_send_command "RESULT STATE $1"
  _jsv_decided=true
}

jsv_accept() { _jsv_result "ACCEPT $*"; }
jsv_correct() { _jsv_result "CORRECT $*"; }
jsv_reject() { _jsv_result "REJECT $*"; }
jsv_reject_wait() { _jsv_result "REJECT_WAIT $*"; }

_jsv_receive() { # KIND 'NAME VALUE'
  case $2 in *' '*) _jsv_keep "$1" "${2%% *}" "${2#* }" ;; *) _jsv_keep "$1" "$2" '' ;; esac
}

jsv_main() {
  while IFS='' read -r _jsv_line; do
    jsv_script_log ">>> $_jsv_line"
    case $_jsv_line in
      'PARAM '*) _jsv_receive param "${_jsv_line#PARAM }" ;;
      'ENV ADD '*) _jsv_receive env "${_jsv_line#ENV ADD }" ;;
      START)
        jsv_clear_params
        jsv_clear_envs
        _jsv_decided=false
        jsv_on_start
        jsv_send_command STARTED
        ;;
      BEGIN) jsv_on_verify ;;
      QUIT) return 0 ;;
      *) jsv_send_command "ERROR unknown command: $_jsv_line" ;;
    esac
  done
}

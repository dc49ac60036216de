# Functions that run the steps of .ci/run, in the foreground or the background. Source this file.

log_directory=$(mktemp -d)
background_pids=()
background_names=()

# run_step NAME COMMAND... prints the command's elapsed and CPU time after its output.
run_step() {
  local TIMEFORMAT="== $1: %0R s elapsed, %0U s user, %0S s system"
  echo "== $1"
  time "${@:2}"
}

# start_background_step NAME COMMAND... keeps the output for wait_for_background_steps.
start_background_step() {
  # Without job control, bash starts the job with SIGINT ignored, which fails the Ctrl-C tests.
  set -m
  run_step "$@" </dev/null >"$log_directory/$1" 2>&1 &
  set +m
  background_pids+=($!)
  background_names+=("$1")
}

# Prints the log of every background step, and returns 1 if any failed.
wait_for_background_steps() {
  local index failed_names=()
  for index in "${!background_pids[@]}"; do
    wait "${background_pids[index]}" || failed_names+=("${background_names[index]}")
    unset "background_pids[index]"
    cat "$log_directory/${background_names[index]}"
  done
  if ((${#failed_names[@]})); then
    echo "== Failed steps: ${failed_names[*]}" >&2
    return 1
  fi
}

# Sends SIGINT to each job's process group, since pytest stops its servers on SIGINT and not on SIGTERM.
stop_background_steps() {
  local pid
  for pid in "${background_pids[@]}"; do
    kill -INT -- "-$pid" 2>/dev/null || true
  done
  wait
  rm -rf "$log_directory"
}
trap stop_background_steps EXIT

#!/usr/bin/env bash
# The GitHub Action's one step. Inputs come by the environment, so none of them is ever read as shell code.
set -euo pipefail

# -I keeps the checked repository's own files off Python's path.
home="$RUNNER_TEMP/rowgate-${INPUT_EXTRAS//[^a-z]/-}"
if [ ! -x "$home/bin/rowgate" ]; then
  "$PYTHON" -I -m venv "$home"
  "$home/bin/python" -I -m pip install -q --disable-pip-version-check "$GITHUB_ACTION_PATH${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"
fi

report="$(mktemp -d "$RUNNER_TEMP/rowgate-report-XXXXXX")/report.json"
arguments=(--format=github "--format=json=$report" --samples=10)
# The first push of a branch comes after a commit of zeros.
if [[ ! $INPUT_CHANGED_SINCE =~ ^0*$ ]]; then
  arguments+=("--changed-since=$INPUT_CHANGED_SINCE")
fi
for option in "contract=$INPUT_CONTRACT" "html=$INPUT_HTML" "workbook=$INPUT_WORKBOOK" "badge=$INPUT_BADGE"; do
  if [ -n "${option#*=}" ]; then arguments+=("--$option"); fi
done
while read -r line; do
  if [ -n "$line" ]; then arguments+=("$line"); fi
done <<<"$INPUT_ARGUMENTS"
if [ -n "$INPUT_DATA" ]; then arguments+=(-- "$INPUT_DATA"); fi

code=0
"$home/bin/rowgate" check "${arguments[@]}" || code=$?

status=error
if [ -f "$report" ]; then
  status=$("$home/bin/python" -I -c 'import json, sys; print(json.load(sys.stdin)["status"])' <"$report")
fi
printf 'status=%s\nreport=%s\n' "$status" "$report" >>"$GITHUB_OUTPUT"
exit "$code"

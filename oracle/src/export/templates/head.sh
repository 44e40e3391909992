#!/usr/bin/env bash
# Exits 1 while the bug is there, 0 once it is gone, and 2 if a tool is missing.
# report.md says what the bug is.
set -u -o pipefail

give_up() {
  echo "$*" >&2
  exit 2
}

# Prints the first of these programs that is installed.
find_tool() {
  for name in "$@"; do
    command -v -- "$name" && return
  done
  give_up "$1 is missing."
}

for tool in dirname mktemp rm tee timeout grep diff uname; do
  find_tool "$tool" >/dev/null
done
here=$(dirname -- "$0")
work=$(mktemp -d) || exit 2
trap 'rm -rf -- "$work"' EXIT
ulimit -c 0

# Runs a command that may hang, or fill the memory. What it has done wrong goes to stderr.
limited() {
  (ulimit -d "${MEMORY_KB:-4000000}" 2>/dev/null; exec timeout --foreground "${TIMEOUT:-10}" "$@")
  local status=$?
  case $status in
    0) ;;
    124) echo "${1##*/} does not end within ${TIMEOUT:-10} seconds." >&2 ;;
    125 | 126 | 127) give_up "${1##*/} cannot be started." ;;
    *) echo "${1##*/} ends with status $status." >&2 ;;
  esac
  return "$status"
}


# shellcheck shell=bash
# Sourced by every script here: moves to the top of the tree and says how scripts speak and fail.
set -euo pipefail
caller_dir=$PWD
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

# Debian's Python sees Debian's modules; another one earlier on PATH may not.
export PYTHON=/usr/bin/python3

note() {
    printf 'mpitrace: %s\n' "$*" >&2
}

fail() {
    note "$@"
    exit 1
}

# usage STATUS: prints the comment that the script opens with, and exits.
usage() {
    local script=$0
    [[ $script == /* ]] || script=$caller_dir/$script
    sed -n '2,/^[^#]/s/^# \?//p' "$script" >&"$(($1 ? 2 : 1))"
    exit "$1"
}

case ${1-} in -h | --help) usage 0 ;; esac

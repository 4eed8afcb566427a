#!/usr/bin/env bash
# Runs a command while throwaway SeaweedFS and MySQL servers listen on loopback,
# with MUSTER_TEST_S3 and MUSTER_TEST_MYSQL naming them. The log's tests then
# use S3 and MySQL in place of a folder.
#
#   MUSTER_TOOLS=DIR scripts/with-s3.sh go test ./log/...
#
# scripts/install-tools.sh DIR installs the servers.
set -euo pipefail

[[ $# -gt 0 ]] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go build -C "$(dirname "$0")" -o "$scratch/withs3" ./withs3

# Tests on S3 mostly wait, so many can share a processor.
GOFLAGS="-parallel=32 $(go env GOFLAGS)" "$scratch/withs3" "$scratch" "$@" <&0 &
pid=$!
trap 'kill "$pid" 2>/dev/null; wait "$pid"; exit 130' INT TERM HUP
wait "$pid"

#!/usr/bin/env bash
# Builds release archives into DIR. The same source, Go version and C compiler give
# the same bytes.
#
#   scripts/release.sh VERSION DIR [OS/ARCH...]
#
# The archive for this machine has cgo. The others lack it, and so lack SQLite: they
# sign, verify and audit, but run no log and no witness.
set -euo pipefail
[[ $# -ge 2 ]] || { echo "usage: $0 VERSION DIR [OS/ARCH...]" >&2; exit 2; }
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
cd "$(dirname "$0")/.."
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
[[ $# -gt 0 ]] || set -- "$host"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for platform in "$@"; do
	name=muster-$version-${platform/\//-}
	cgo=0
	[[ $platform == "$host" ]] && cgo=1
	mkdir "$stage/$name"
	CGO_ENABLED=$cgo GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -buildvcs=false -ldflags "-s -X main.version=$version" -o "$stage/$name/" ./cmd/muster
	cp -R README.md SECURITY.md docs deploy "$stage/$name"
	tar -C "$stage" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -cf - "$name" |
		gzip -n >"$out/$name.tar.gz"
done
cd "$out"
sha256sum muster-"$version"-*.tar.gz | tee SHA256SUMS

#!/usr/bin/env bash
# Checks the committed source as a stranger gets it: two clones in different folders,
# each with an empty build cache, give the same archive; the demo runs from that
# archive, and from "go install" of a clone by its file:// URL.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for clone in one somewhere/else; do
	git clone -q "file://$repository" "$clone"
	GOCACHE=$work/$clone.cache "$clone/scripts/release.sh" v0.0.0 "$clone.dist"
done
cmp one.dist/SHA256SUMS somewhere/else.dist/SHA256SUMS
echo "the two archives are identical"

tar -xzf one.dist/*.tar.gz
GOBIN=$work/bin go install -C one ./cmd/muster
rm -rf one somewhere
for muster in muster-v0.0.0-*/muster bin/muster; do
	"./$muster" version
	"./$muster" demo | grep ACCEPTED
	"./$muster" completion bash | bash -n
done

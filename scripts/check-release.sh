#!/usr/bin/env bash
# Checks the committed source as a stranger gets it: two clones in different folders,
# each with an empty build cache, give the same archive; the demo runs from that
# archive, and from "go install" of a clone by its file:// URL. Without cgo the command
# builds for macOS and Windows, and still signs, verifies and audits.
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

git clone -q "file://$repository" three
three/scripts/release.sh v0.0.0 others darwin/arm64 windows/amd64
CGO_ENABLED=0 go build -C three -o "$work/pure" ./cmd/muster
bin/muster dev --dir dev --listen 127.0.0.1:0 &
trap 'kill $!; wait; rm -rf "$work"' EXIT
until [[ -s dev/url ]]; do sleep 0.1; done
export MUSTER_POLICY=dev/policy.yaml
image=(--launch "snp:$(printf '%096d' 1)")
./pure build "${image[@]}" --source git.example/image@0123abcd --key dev/keys/builder-a.key
./pure build "${image[@]}" --source git.example/image@0123abcd --key dev/keys/builder-b.key
./pure release "${image[@]}" --source git.example/image@0123abcd --key dev/keys/publisher.key --name v1
./pure verify "${image[@]}"
./pure audit --state audit

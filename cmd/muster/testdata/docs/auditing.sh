start_dev
IMAGE=snp:$(printf '%096d' 1)
for key in builder-a builder-b; do
	muster build --key dev/keys/$key.key --source https://example.com/image@0123abcd --launch "$IMAGE"
done
muster release --key dev/keys/publisher.key --name v1 --source https://example.com/image@0123abcd --launch "$IMAGE"
fixture ovmf site/OVMF.fd
echo kernel >site/vmlinuz
fixture serve site 127.0.0.1:0 site.url &
await site.url
muster measure snp --ovmf site/OVMF.fd --kernel site/vmlinuz --vcpus 2 --json >inputs.json
muster release --key dev/keys/publisher.key --name v2 --source https://example.com/image@4567cdef --inputs inputs.json --base-url "$(cat site.url)"
for key in builder-a builder-b; do
	muster build --key dev/keys/$key.key --source https://example.com/image@4567cdef --inputs inputs.json
done

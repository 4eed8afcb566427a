start_dev
IMAGE=snp:$(printf '%096d' 1)
for key in builder-a builder-b; do
	muster build --key dev/keys/$key.key --source https://example.com/image@0123abcd --launch "$IMAGE"
done
muster release --key dev/keys/publisher.key --name v1 --source https://example.com/image@0123abcd --launch "$IMAGE"

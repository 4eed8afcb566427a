read -r LOG A B C D _ <<<"$FREE_ADDRESSES"
mkdir log
for key in root-1 root-2 root-3 log/publisher log/builder-a log/builder-b log/fleet; do
	muster keygen "$key.key"
done
echo 'tdx: {statuses: [UpToDate]}' >floor.yaml

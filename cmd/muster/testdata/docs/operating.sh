read -r LOG A B C D _ <<<"$FREE_ADDRESSES"
echo 'tdx: {statuses: [UpToDate]}' >floor.yaml

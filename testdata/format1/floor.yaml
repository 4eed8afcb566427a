# The oldest CPU firmware accepted. After a change: muster floor floor.yaml --key keys/publisher.key
snp:
  - {product: Milan, boot_loader: 0, tee: 0, snp: 0, microcode: 0}
  - {product: Genoa, boot_loader: 0, tee: 0, snp: 0, microcode: 0}
  - {product: Turin, boot_loader: 0, tee: 0, snp: 0, microcode: 0}
tdx:
  statuses: [UpToDate]
  min_evaluation: 0

loadAware:
  enabled: true
  thresholds: { cpu: 65, memory: 95 }
  # Only for manifests/examples, whose usage is never updated. On a cluster, leave this out.
  expirationSeconds: 3000000000

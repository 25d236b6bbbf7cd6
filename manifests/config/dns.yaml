# With the chart, put this under `config`, and set dns.tsigSecret.name in place of tsigSecretFile.
dns:
  enabled: true
  provider: rfc2136
  ownerId: prod-eu
  zones: [example.com]
  # Turn this off once the log shows the changes that you expect.
  dryRun: true
  rfc2136:
    host: ns1.example.com
    tsigKeyName: berth-key
    tsigSecretFile: /etc/berth/tsig/secret

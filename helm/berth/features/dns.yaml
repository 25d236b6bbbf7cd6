{{- with .Values.config.dns }}
{{- if .enabled }}
{{- $_ := required "config.dns.provider is required: rfc2136 or dnsendpoint" .provider }}
{{- $_ := required "config.dns.ownerId is required" .ownerId }}
{{- if eq .provider "dnsendpoint" }}
guards:
  - resource: dnsendpoints
    message: Berth may write only the DNSEndpoints of its own dns.ownerId
    expression: {{ printf "[object, oldObject].all(each, each == null || each.metadata.?labels[?'berth.dev/dns-owner'].orValue('') == %s)" (toJson .ownerId) | quote }}
{{- else if $.Values.dns.tsigSecret.name }}
volumes:
  - name: tsig
    secret:
      secretName: {{ $.Values.dns.tsigSecret.name | quote }}
      items: [{ key: {{ $.Values.dns.tsigSecret.key | quote }}, path: secret }]
      # A missing Secret must stop DNS alone, and not the pods that also serve admission.
      optional: true
volumeMounts:
  - { name: tsig, mountPath: /etc/berth/tsig, readOnly: true }
config:
  dns: { rfc2136: { tsigSecretFile: /etc/berth/tsig/secret } }
{{- else if not (dig "rfc2136" "tsigSecretFile" "" .) }}
{{- fail "dns.tsigSecret.name is required with provider rfc2136" }}
{{- end }}
alerts:
  - name: BerthDnsZoneUnavailable
    expr: min by (zone) (berth_dns_zone_healthy) == 0
    for: 5m
    severity: warning
    summary: A DNS zone cannot be read or written, so its records are going stale.
  - name: BerthDnsNamesNotPublished
    expr: sum by (reason) (berth_dns_problems{reason=~"dns-(name-taken|foreign-record|change-rejected|name-failed)"}) > 0
    for: 15m
    severity: warning
    summary: A DNS name is contested or refused. The Events of its objects say why.
panels:
  - title: DNS names
    queries:
      - expr: max by (zone) (berth_dns_names)
  - title: DNS changes
    unit: ops
    queries:
      - expr: sum by (zone, action) (rate(berth_dns_changes_total[5m]))
  - title: DNS problems
    queries:
      - expr: sum by (reason) (berth_dns_problems) > 0
{{- end }}
{{- end }}

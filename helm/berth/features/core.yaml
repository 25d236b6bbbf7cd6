rules:
  - { apiGroups: [''], resources: [namespaces], verbs: [get, list, watch] }
namespacedControllerRules:
  - namespace: {{ .Release.Namespace | quote }}
    rules:
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        resourceNames: [{{ include "berth.name" . }}]
        verbs: [get, patch]
      # Argo CD never applies a Lease, so Berth must be able to create it. RBAC cannot limit that by name.
      - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
alerts:
  - name: BerthDown
    # `absent` alone would stay silent while another cluster's Berth is up.
    expr: >-
      (max(max_over_time(berth_request_bytes_in_flight[1d])) unless max(berth_request_bytes_in_flight))
      or absent(max_over_time(berth_request_bytes_in_flight[1d]))
    for: 5m
    severity: critical
    summary: No Berth replica that serves admission can be scraped.
  - name: BerthBlockingWrites
    # The first refusals start the series, and so show no rate.
    {{- $refused := `apiserver_admission_webhook_rejection_count{name=~".+[.]berth[.]dev"}` }}
    expr: sum by (name) (rate({{ $refused }}[5m])) > 0 or sum by (name) ({{ $refused }} unless {{ $refused }} offset 5m) > 0
    for: 2m
    severity: critical
    summary: The API server is refusing writes because it gets no answer from Berth.
  - name: BerthMissingWrites
    {{- $missed := `apiserver_admission_webhook_fail_open_count{name=~".+[.]berth[.]dev"}` }}
    expr: sum by (name) (rate({{ $missed }}[5m])) > 0 or sum by (name) ({{ $missed }} unless {{ $missed }} offset 5m) > 0
    for: 2m
    severity: warning
    summary: The API server is admitting writes without Berth. Run `berth drift -A` afterwards.
  - name: BerthReviewsFailing
    expr: sum by (route) (rate(berth_admission_errors_total{code=~"5.."}[5m])) > 0
    for: 5m
    severity: warning
    summary: Berth is answering reviews with errors. Its log has the cause.
  - name: BerthWatchBroken
    expr: min by (source) (berth_watch_healthy) == 0
    for: 5m
    severity: warning
    summary: A cache cannot follow the API server.
  - name: BerthCertificateExpiring
    expr: min by (certificate) (berth_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 15m
    severity: critical
    summary: A certificate expires within a week, and has not been renewed.
  - name: BerthFightingOverObject
    expr: sum by (resource) (increase(berth_held_writes_total[10m])) > 0
    for: 15m
    severity: warning
    summary: Something keeps undoing what Berth writes. The leader's log names the object.
  - name: BerthDroppingLogs
    expr: sum(increase(berth_log_lines_dropped_total[10m])) > 0
    for: 5m
    severity: warning
    summary: Berth cannot write its log, so its decisions are not being recorded. Check the node's disk.
  - name: BerthHasNoLeader
    expr: max(berth_leader) == 0{{ if .Values.controllers.separate }} or (max(berth_request_bytes_in_flight) unless max(berth_leader)){{ end }}
    for: 5m
    severity: warning
    summary: No replica holds the Lease, so no controller is running.
panels:
  - title: Decisions
    unit: reqps
    queries:
      - expr: sum by (feature, result) (rate(berth_admission_decisions_total[5m]))
  - title: Review time, 99th percentile
    unit: s
    queries:
      - expr: histogram_quantile(0.99, sum by (le, route) (rate(berth_admission_duration_seconds_bucket[5m])))
  - title: Errors
    unit: reqps
    queries:
      - expr: sum by (route, code) (rate(berth_admission_errors_total[5m]))
  - title: Lookups
    unit: reqps
    queries:
      - expr: sum by (resource, result) (rate(berth_lookups_total[5m]))
  - title: Watch health
    queries:
      - expr: min by (source) (berth_watch_healthy)
  - title: Time left on certificates
    unit: s
    queries:
      - expr: min by (certificate) (berth_certificate_expiry_timestamp_seconds) - time()
  - title: Work queues
    queries:
      - expr: sum by (queue) (berth_queue_depth)
  - title: Memory
    unit: bytes
    queries:
      - expr: max by (pod) (berth_process_resident_memory_bytes)

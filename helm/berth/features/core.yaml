guards:
  - resource: mutatingwebhookconfigurations
    message: Berth may change only caBundle and the Service's path in a webhook configuration
    expression: >-
      object.?webhooks.orValue([]).map(entry, entry.name) == oldObject.?webhooks.orValue([]).map(entry, entry.name) &&
      object.?webhooks.orValue([]).all(entry, oldObject.webhooks.exists(old, entry.name == old.name
      {{- range list "rules" "namespaceSelector" "objectSelector" "matchConditions" "failurePolicy" "matchPolicy" "sideEffects" "timeoutSeconds" "reinvocationPolicy" "admissionReviewVersions" "clientConfig.?url" "clientConfig.?service.?name" "clientConfig.?service.?namespace" "clientConfig.?service.?port" }}
      && entry.?{{ . }} == old.?{{ . }}
      {{- end }}))
  - resource: secrets
    message: Berth may change only the data of its Secret
    expression: object.?immutable == oldObject.?immutable
  # RBAC limits the patch by name, so this holds whatever the Lease is called.
  - resource: leases
    message: Berth may create only its own Lease
    expression: >-
      request.operation != 'CREATE' || authorizer.group('coordination.k8s.io').resource('leases')
      .namespace(request.namespace).name(object.metadata.name).check('patch').allowed()
  - resource: events
    message: Berth may write only its own Events
    expression: >-
      [object, oldObject].all(event, event == null ||
      event.?source.?component.orValue('') == 'berth' && event.?reportingComponent.orValue('') == 'berth')
  - resource: pods
    message: Berth may change only its own annotations on a pod
    expression: object.spec == oldObject.spec
  {{- $excluded := include "berth.excludedNamespaces" . | fromJsonArray }}
  {{- /* An overlay may move Berth, and its former namespace is then an ordinary one. */}}
  {{- if .Values.forKustomize }}{{ $excluded = default list .Values.config.excludeNamespaces }}{{ end }}
  - resource: pods
    message: Berth may not change a pod in one of its excludeNamespaces
    expression: {{ printf "!(request.namespace in %s)" (toJson $excluded) | quote }}
  # What a server-side apply owns decides what the next one removes, and who conflicts with it.
  - resource: pods
    message: Berth may not change who has applied a pod's spec and labels
    expression: >-
      [[object, oldObject], [oldObject, object]].all(pair,
      pair[0].metadata.?managedFields.orValue([]).all(entry, entry.operation != 'Apply' ||
      !entry.?fieldsV1[?'f:spec'].hasValue() && !entry.?fieldsV1[?'f:metadata'][?'f:labels'].hasValue() ||
      pair[1].metadata.?managedFields.orValue([]).exists(other, other.operation == 'Apply' && other.manager == entry.manager &&
      other.?fieldsV1[?'f:spec'] == entry.?fieldsV1[?'f:spec'] &&
      other.?fieldsV1[?'f:metadata'][?'f:labels'] == entry.?fieldsV1[?'f:metadata'][?'f:labels'])))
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

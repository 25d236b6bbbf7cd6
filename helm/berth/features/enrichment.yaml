{{- with .Values.config.enrichment }}
{{- if .enabled }}
{{- $mode := default "enforce" .mode }}
rules:
  - { apiGroups: [''], resources: [nodes, pods], verbs: [get, list, watch] }
{{- if eq $mode "enforce" }}
controllerRules:
  - { apiGroups: [''], resources: [pods], verbs: [patch] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
{{- end }}
webhooks:
  - name: enrichment-pods
    settings: enrichmentPods
    position: 2
    route: /mutate/enrichment
    mode: {{ $mode }}
    rules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced }
    namespaceSelector:
      - { key: berth.dev/enrichment, operator: In, values: [enabled] }
    objectSelector:
      - { key: berth.dev/exclude, operator: NotIn, values: ['true'] }
    matchConditions:
      - name: has-node
        expression: has(object.spec.nodeName) && object.spec.nodeName != ''
      # A selector cannot ask for either of two labels.
      - name: has-enable-label
        expression: >-
          has(object.metadata.labels) &&
          ['enrichment.zncdata.dev/enable', 'enrichment.kubedoop.dev/enable'].exists(key,
          key in object.metadata.labels && object.metadata.labels[key] == 'true')
  # A Binding has none of its pod's labels, so every pod of the namespace comes this way.
  - name: enrichment-bindings
    settings: enrichmentBindings
    position: 2
    route: /mutate/enrichment
    mode: {{ $mode }}
    rules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE], scope: Namespaced }
    namespaceSelector:
      - { key: berth.dev/enrichment, operator: In, values: [enabled] }
{{- /* Under allNamespaces, late is normal for every namespace that has not opted in. */}}
{{- if not .allNamespaces }}
alerts:
  - name: BerthEnrichedLate
    # A replica catches up before its first scrape, so a new series counts as well as a rising one.
    expr: >-
      sum(increase(berth_enrichment_late_total[15m])) > 0 or
      sum(berth_enrichment_late_total unless berth_enrichment_late_total offset 15m) > 0
    for: 1m
    severity: warning
    summary: Pods got their node's address after being scheduled, and may have read it empty. Their Events have the reason EnrichedLate.
{{- end }}
panels:
  - title: Enrichment decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="enrichment"}[5m]))
  - title: Pods enriched late
    queries:
      - expr: sum(increase(berth_enrichment_late_total[5m]))
  - title: Pods refreshed after a node changed
    queries:
      - expr: sum(increase(berth_enrichment_refreshed_total[5m]))
{{- end }}
{{- end }}

{{- with .Values.config.loadAware }}
{{- if .enabled }}
alerts:
  - name: BerthHasNoFreshLoad
    expr: min(berth_load_aware_fresh_nodes) == 0
    for: 10m
    severity: warning
    summary: No NodeMetric has fresh usage, so pods are placed without regard to load.
panels:
  - title: Node load
    queries:
      - { expr: min(berth_load_aware_fresh_nodes), legend: with fresh usage }
      - { expr: max(berth_load_aware_hot_nodes), legend: hot }
  - title: Load-aware decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="load-aware"}[5m]))
{{- end }}
{{- end }}

{{- with .Values.config.nodeMetric }}
{{- if .enabled }}
{{- $reporter := ne (toString .reporter) "false" }}
alerts:
  - name: BerthNodeMetricConfigInvalid
    expr: max(berth_node_metric_config_invalid) == 1
    for: 10m
    severity: warning
    summary: Koordinator's ConfigMap is invalid. A Warning Event on it names the field.
  {{- if $reporter }}
  - name: BerthMetricsApiFailing
    expr: max(berth_node_metric_api_failing) == 1
    for: 5m
    severity: warning
    summary: The metrics API is missing or failing, so NodeMetrics are going stale.
  {{- end }}
panels:
  - title: NodeMetric writes
    unit: reqps
    queries:
      - expr: sum by (operation) (rate(berth_node_metric_writes_total[5m]))
  {{- if $reporter }}
  - title: Nodes without a recent sample
    queries:
      - expr: max(berth_node_metric_unsampled_nodes)
  {{- end }}
{{- end }}
{{- end }}

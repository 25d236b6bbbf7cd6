{{- with .Values.config.nodeMetric }}
{{- if .enabled }}
{{- $reporter := ne (toString .reporter) "false" }}
controllerRules:
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch, create, patch, delete]
  # Cluster-wide, because a Role would need Koordinator's namespace to exist.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [{{ (.configMap).name | default "slo-controller-config" | quote }}]
    verbs: [list, watch]
  {{- if $reporter }}
  - { apiGroups: [slo.koordinator.sh], resources: [nodemetrics/status], verbs: [patch] }
  - { apiGroups: [metrics.k8s.io], resources: [nodes], verbs: [list] }
  {{- end }}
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

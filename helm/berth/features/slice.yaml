{{- with .Values.config.slice }}
{{- if .enabled }}
alerts:
  - name: BerthNamespaceWithoutSlice
    expr: max(berth_slice_namespaces_without_slice) > 0
    for: 5m
    severity: warning
    summary: A namespace is labelled for a slice that is missing or does not list it, so its pods start off the slice. `berth check` names it.
panels:
  - title: Slice decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="slice"}[5m]))
{{- end }}
{{- end }}

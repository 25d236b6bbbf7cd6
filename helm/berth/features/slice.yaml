{{- with .Values.config.slice }}
{{- if .enabled }}
panels:
  - title: Slice decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="slice"}[5m]))
{{- end }}
{{- end }}

{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: berth
      rules:
        {{- range (include "berth.features" . | fromYaml).alerts }}
        - alert: {{ .name }}
          expr: {{ .expr | quote }}
          for: {{ .for }}
          labels: { severity: {{ .severity }} }
          annotations: { summary: {{ .summary | quote }} }
        {{- end }}
{{- end }}

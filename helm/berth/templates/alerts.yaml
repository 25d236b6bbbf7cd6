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
        {{- $cluster := .Values.alerts.clusterLabel | default "cluster" }}
        {{- $manual := .Values.alerts.manualUrl | default "docs" | trimSuffix "/" }}
        {{- range (include "berth.features" . | fromYaml).alerts }}
        - alert: {{ .name }}
          {{- /* Every aggregation keeps the cluster's label, so that one cluster cannot hide another. */}}
          {{- $expr := .expr | replace " by (" (printf " by (%s, " $cluster) }}
          expr: {{ regexReplaceAll `\b(sum|min|max)\(` $expr (printf "${1} by (%s) (" $cluster) | quote }}
          for: {{ .for }}
          labels: { severity: {{ .severity }} }
          annotations: { summary: {{ .summary | quote }}, runbook_url: {{ printf "%s/operating/alerts.md#%s" $manual (lower .name) | quote }} }
        {{- end }}
{{- end }}

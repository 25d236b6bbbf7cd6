{{- if .Values.dashboard.enabled }}
{{- $datasource := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $index, $panel := (include "berth.features" . | fromYaml).panels }}
{{- $targets := list }}
{{- range $number, $query := .queries }}
{{- $targets = append $targets (dict "refId" (print "Q" $number) "expr" .expr "legendFormat" (default "__auto" .legend)) }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 $index) "type" "timeseries" "title" .title "datasource" $datasource "targets" $targets
  "fieldConfig" (dict "defaults" (dict "unit" (default "short" .unit)))
  "gridPos" (dict "x" (mul (mod $index 2) 12) "y" (mul (div $index 2) 8) "w" 12 "h" 8)) }}
{{- end }}
{{- $variable := dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (list . (print (include "berth.name" .) "-dashboard")) | nindent 2 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  berth.json: |
    {{- dict "title" "Berth" "uid" "berth" "schemaVersion" 39 "refresh" "30s" "time" (dict "from" "now-3h" "to" "now") "templating" (dict "list" (list $variable)) "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
{{- $name := print (include "berth.name" .) "-metrics" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (list . $name) | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  {{- /* A replica that is not ready is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "berth.selectorLabels" . | nindent 4 }}
  ports:
    - { name: metrics, port: {{ int .Values.ports.metrics }}, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
{{- end }}

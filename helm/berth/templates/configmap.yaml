apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}
data:
  config.yaml: |
    {{- include "berth.config" . | nindent 4 }}
  {{- with .Values.certs.clientCa }}
  client-ca.crt: {{ . | quote }}
  {{- end }}

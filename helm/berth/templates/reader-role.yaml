{{- if ne (toString (.Values.readerRole).enabled) "false" }}
{{- /* What `berth explain` and `berth drift` read, beyond the stock `view` role. It has no Secrets, and an administrator binds it. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.name" . }}-reader
  labels:
    {{- include "berth.labels" . | nindent 4 }}
rules:
  {{- include "berth.readerRules" . | nindent 2 }}
  {{- /* The leader writes its controllers' health there. */}}
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "berth.name" . | quote }}], verbs: [get] }
{{- end }}

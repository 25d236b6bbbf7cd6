{{- if .Values.flowSchema.enabled }}
{{- /* A caller holds a seat while it waits for Berth. In the same level, callers could starve our lookups. */}}
{{- $name := include "berth.name" . }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .Values.flowSchema.concurrencyShares }}
    limitResponse:
      type: Queue
      queuing: { queues: 4, handSize: 1, queueLengthLimit: 200 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: { name: {{ $name }} }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - { verbs: [get], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }
{{- end }}

{{- if ne (toString (.Values.flowSchema).enabled) "false" }}
{{- /* A caller holds a seat while it waits for Berth. In the same level, callers could starve our lookups. */}}
{{- $name := include "berth.name" . }}
{{- $metadata := dict "name" $name "labels" (include "berth.labels" . | fromYaml) }}
{{- /* kustomize takes these kinds for namespaced ones, and follows references only within a namespace. The API server ignores it. */}}
{{- if .Values.forKustomize }}{{ $_ := set $metadata "namespace" .Release.Namespace }}{{ end }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ (.Values.flowSchema).concurrencyShares | default 10 }}
    {{- /* Lent seats take up to ten seconds to come back. A lookup takes milliseconds, so the rest cover that time. */}}
    lendablePercent: 75
    limitResponse:
      type: Queue
      {{- /* All replicas are one flow, and each has up to 32 lookups running for each feature. */}}
      queuing: { queues: 1, handSize: 1, queueLengthLimit: 1000 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- /* Before the stock schema for the accounts of kube-system, at 900, in case Berth is installed there. */}}
  matchingPrecedence: 850
  priorityLevelConfiguration: { name: {{ $name }} }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - { verbs: [get], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }
{{- end }}

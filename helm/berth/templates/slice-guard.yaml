{{- if and (include "berth.enforcesSlices" .) (ne (toString (.Values.sliceGuard).enabled) "false") }}
{{- $name := print (include "berth.name" .) "-slice-guard" }}
{{- $entry := include "berth.slicePodsEntry" . | fromJson }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: slice-guard
spec:
  failurePolicy: Fail
  {{- /* It has no objectSelector, because whoever writes a pod also writes its labels. */}}
  matchConstraints:
    resourceRules:
      {{- toYaml $entry.rules | nindent 6 }}
    {{- include "berth.namespaceSelector" (list . $entry) | nindent 4 }}
  {{- toYaml (.Files.Get "generated/slice-policies.yaml" | fromYaml).guard | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: slice-guard
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}

{{- if (.Values.writeGuard).enabled }}
{{- /* RBAC cannot limit a patch to some fields. These policies hold Berth's accounts to what Berth writes. */}}
{{- $name := include "berth.name" . }}
{{- $accounts := list }}
{{- range uniq (list $name (include "berth.controllersName" .)) }}
{{- $accounts = append $accounts (printf "system:serviceaccount:%s:%s" $.Release.Namespace .) }}
{{- end }}
{{- $keys := concat (list "enrichment.zncdata.dev/node-address" "enrichment.kubedoop.dev/node-address" "berth.dev/enrichment-changes" "berth.dev/node-pool") (dig "enrichment" "nodeLabels" (list "topology.kubernetes.io/zone" "topology.kubernetes.io/region") .Values.config) }}
{{- $same := list }}
{{- range list "labels" "ownerReferences" "finalizers" }}
{{- $same = append $same (printf "object.metadata.?%s == oldObject.metadata.?%s" . .) }}
{{- end }}
{{- $sameEntry := list }}
{{- range list "rules" "namespaceSelector" "objectSelector" "matchConditions" "failurePolicy" "matchPolicy" "sideEffects" "timeoutSeconds" "reinvocationPolicy" "admissionReviewVersions" "clientConfig.?service.?name" "clientConfig.?service.?namespace" "clientConfig.?service.?port" "clientConfig.?url" }}
{{- $sameEntry = append $sameEntry (printf "entry.?%s == old.?%s" . .) }}
{{- end }}
{{- $guards := dict
  "pods" (dict "group" "" "message" "Berth may change only its own annotations on a pod" "checks" (list
    "object.spec == oldObject.spec"
    (printf "[object, oldObject].all(pod, pod.metadata.?annotations.orValue({}).all(key, key in %s || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))" (toJson $keys))))
  "mutatingwebhookconfigurations" (dict "group" "admissionregistration.k8s.io" "message" "Berth may change only caBundle and the path in a webhook configuration" "checks" (list
    "object.metadata.?annotations == oldObject.metadata.?annotations"
    "object.?webhooks.orValue([]).map(entry, entry.name) == oldObject.?webhooks.orValue([]).map(entry, entry.name)"
    (printf "object.?webhooks.orValue([]).all(entry, oldObject.webhooks.exists(old, entry.name == old.name && %s))" (join " && " $sameEntry)))) }}
{{- range $resource, $guard := $guards }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-{{ $resource }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [{{ $guard.group | quote }}], apiVersions: [v1], resources: [{{ $resource }}], operations: [UPDATE] }
  matchConditions:
    - name: written-by-berth
      expression: {{ printf "request.userInfo.username in %s" (toJson $accounts) | quote }}
  validations:
    {{- range concat $same $guard.checks }}
    - { expression: {{ quote . }}, message: {{ $guard.message }} }
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $resource }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ $resource }}
  validationActions: [Deny]
{{- end }}
{{- end }}

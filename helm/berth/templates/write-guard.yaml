{{- if ne (toString (.Values.writeGuard).enabled) "false" }}
{{- /*
RBAC cannot limit a write to some fields, so each resource that Berth may write has a policy. It checks
the metadata, and the `guards` that the files in features/ have for that resource.
*/}}
{{- $name := include "berth.name" . }}
{{- $generated := .Files.Get "generated/permissions.yaml" | fromYaml }}
{{- $guards := (include "berth.features" . | fromYaml).guards }}

{{- /* Every other user's write meets this condition and nothing more, so it is cheap and cannot fail. */}}
{{- $usernames := list }}
{{- range uniq (list $name (include "berth.controllersName" .)) }}
{{- $usernames = append $usernames (printf "system:serviceaccount:%s:%s" $.Release.Namespace .) }}
{{- end }}
{{- $isBerth := printf "request.userInfo.?username.orValue('') in %s" (toJson $usernames) }}
{{- if .Values.forKustomize }}
{{- with $generated.marker }}
{{- $marker := printf "authorizer.group('%s').resource('%s')" .resource.group .resource.plural }}
{{- $isBerth = printf "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && %[1]s.check('%[2]s').allowed() && !%[1]s.check('%[3]s').allowed()" $marker .verb .oppositeVerb }}
{{- end }}
{{- end }}

{{- $written := dict }}
{{- range $grant := include "berth.grants" . | fromJsonArray }}
{{- range $verb := .rule.verbs }}
{{- with $operation := get $generated.writeOperations $verb }}
{{- range $grant.rule.resources }}
{{- $writes := get $written . | default (dict "groups" list "operations" list "namespaces" list) }}
{{- range $key, $values := dict "groups" $grant.rule.apiGroups "operations" (list $operation) "namespaces" (list $grant.namespace) }}
{{- $_ := set $writes $key (concat (get $writes $key) $values | uniq) }}
{{- end }}
{{- if hasKey $grant "annotations" }}
{{- $_ := set $writes "annotations" (concat (default list $writes.annotations) $grant.annotations | uniq) }}
{{- end }}
{{- $_ := set $written . $writes }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- range $resource, $writes := $written }}
{{- $policyName := printf "%s-%s" $name (replace "/" "-" $resource) }}
{{- $metadata := dict "name" $policyName "labels" (set (include "berth.labels" $ | fromYaml) "app.kubernetes.io/component" "write-guard") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- /* RBAC gives Berth no other group of the same objects, such as events.k8s.io. */}}
    matchPolicy: Exact
    {{- if not (has "" .namespaces) }}
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .namespaces }} }
    {{- end }}
    resourceRules:
      - { apiGroups: {{ toJson .groups }}, apiVersions: ['*'], resources: [{{ quote $resource }}], operations: {{ toJson .operations }} }
  matchConditions:
    - name: written-by-berth
      expression: {{ quote $isBerth }}
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    {{- if hasKey . "annotations" }}
    - reason: Forbidden
      message: Berth may change only its own annotations, and no label
      expression: >-
        variables.after.?labels == variables.before.?labels &&
        [variables.before, variables.after].all(metadata, metadata.?annotations.orValue({}).all(key,
        key in {{ default list .annotations | toJson }} ||
        variables.after.?annotations[?key] == variables.before.?annotations[?key]))
    {{- end }}
    {{- range $guards }}
    {{- if eq .resource $resource }}
    - reason: Forbidden
      message: {{ quote .message }}
      expression: {{ quote .expression }}
    {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $policyName }}
  validationActions: [Deny]
{{- end }}
{{- end }}

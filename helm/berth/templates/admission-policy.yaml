{{- with $apiVersion := include "berth.policyApiVersion" . }}
{{- $generated := $.Files.Get "generated/slice-policies.yaml" | fromYaml }}
{{- $entry := include "berth.slicePodsEntry" $ | fromJson }}
{{- $names := list }}
{{- $selections := list }}
{{- $memberships := list }}
{{- range $slice := ($.Values.config.slice).slices }}
{{- $names = append $names .name }}
{{- if hasKey . "namespaceSelector" }}
{{- $selections = append $selections (printf "variables.slice == %s && %s" (toJson .name) (include "berth.namespaceMatches" .namespaceSelector)) }}
{{- end }}
{{- range .namespaces }}{{ $memberships = append $memberships (print $slice.name "/" .) }}{{ end }}
{{- end }}
{{- range $policy := include "berth.slicePolicies" $ | fromJsonArray }}
{{- $name := .name }}
{{- $variables := list }}
{{- if .configured }}
{{- $byMembership := eq .configured "membership" }}
{{- $key := ternary "variables.slice + '/' + request.namespace" "variables.slice" $byMembership }}
{{- /* An expression may have 100,000 characters, so a long list is cut into several. JSON strings are CEL strings. */}}
{{- $variables = list $generated.sliceVariable }}
{{- $parts := list "false" }}
{{- range $index, $part := chunk 500 (ternary $memberships $names $byMembership) }}
{{- $variables = append $variables (dict "name" (print "part" $index) "expression" (printf "%s in %s" $key (toJson $part))) }}
{{- $parts = append $parts (print "variables.part" $index) }}
{{- end }}
{{- range $index, $selection := ternary $selections list $byMembership }}
{{- $variables = append $variables (dict "name" (print "selected" $index) "expression" $selection) }}
{{- $parts = append $parts (print "variables.selected" $index) }}
{{- end }}
{{- $variables = append $variables (dict "name" "configured" "expression" (join " || " $parts)) }}
{{- end }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
spec:
  # A pod that the policy cannot judge goes on to the webhook.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  {{- with .paramKind }}
  paramKind: {{ toJson . }}
  {{- end }}
  matchConstraints:
    resourceRules:
      {{- range $entry.rules }}
      - {{ set (deepCopy .) "operations" (list $policy.operation) | toJson }}
      {{- end }}
    {{- with .requiredLabel }}
    {{- include "berth.namespaceSelector" (list $ $entry) | nindent 4 }}
    objectSelector:
      matchExpressions: [{ key: {{ . }}, operator: Exists }]
    {{- else }}
    {{- include "berth.selectors" (list $ $entry) | nindent 4 }}
    {{- end }}
  matchConditions:
    {{- toYaml .matchConditions | nindent 4 }}
  variables:
    {{- toYaml (concat $variables .variables) | nindent 4 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: {{ toJson .patch }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  {{- with .paramRef }}
  paramRef: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

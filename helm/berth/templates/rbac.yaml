{{- $features := include "berth.features" . | fromYaml }}
{{- $name := include "berth.name" . }}
{{- $controllers := include "berth.controllersName" . }}
{{- $accounts := uniq (list $name $controllers) }}
{{- range $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list $ .) | nindent 2 }}
{{- end }}

{{- /* A grant without a namespace is cluster-wide. */}}
{{- $grants := list
  (dict "name" $name "accounts" $accounts "rules" $features.rules)
  (dict "name" (print $name "-controllers") "accounts" (list $controllers) "rules" $features.controllerRules) }}
{{- $byNamespace := dict }}
{{- range $features.namespacedControllerRules }}
{{- $_ := set $byNamespace .namespace (concat (get $byNamespace .namespace | default list) .rules) }}
{{- end }}
{{- range $namespace, $rules := $byNamespace }}
{{- $grants = append $grants (dict "name" (print $name "-controllers") "namespace" $namespace "accounts" (list $controllers) "rules" $rules) }}
{{- end }}
{{- $verbs := list "get" "list" "watch" "patch" }}
{{- $configuration := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations") "resourceNames" (list $name (include "berth.lateName" .)) "verbs" $verbs }}
{{- $own := list (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list $name) "verbs" (list "get" "list" "watch")) }}
{{- if eq .Values.certs.source "selfManaged" }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (include "berth.secretName" .)) "verbs" $verbs) }}
{{- end }}
{{- $grants = append $grants (dict "name" (print $name "-certs") "namespace" .Release.Namespace "accounts" (list $name) "rules" $own) }}
{{- $grants = append $grants (dict "name" (print $name "-certs") "accounts" (list $name) "rules" (list $configuration)) }}

{{- range $grant := $grants }}
{{- if .rules }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := merge (pick . "name" "namespace") (dict "labels" (include "berth.labels" $ | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (uniq .rules) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }} }
subjects:
  {{- range .accounts }}
  - { kind: ServiceAccount, name: {{ . }}, namespace: {{ $.Release.Namespace | quote }} }
  {{- end }}
{{- end }}
{{- end }}

{{- $name := include "berth.name" . }}
{{- $controllers := include "berth.controllersName" . }}
{{- $accounts := dict "webhook" (list $name) "controllers" (list $controllers) "both" (uniq (list $name $controllers)) }}
{{- range $accounts.both }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list $ .) | nindent 2 }}
{{- end }}

{{- /* One role for each account and namespace. What keeps the certificates has roles of its own. */}}
{{- $marker := (.Files.Get "generated/permissions.yaml" | fromYaml).marker }}
{{- $roles := dict }}
{{- range include "berth.grants" . | fromJsonArray }}
{{- $suffix := eq .neededBy "certs" | ternary "certs" .account }}
{{- $roleName := eq $suffix "both" | ternary $name (printf "%s-%s" $name $suffix) }}
{{- $key := printf "%s/%s" .namespace $roleName }}
{{- if not (hasKey $roles $key) }}
{{- $_ := set $roles $key (dict "name" $roleName "namespace" .namespace "accounts" (get $accounts .account) "rules" list) }}
{{- end }}
{{- $role := get $roles $key }}
{{- $_ := set $role "rules" (append $role.rules .rule) }}
{{- end }}

{{- range $roles }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "berth.labels" $ | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (uniq .rules) | nindent 2 }}
  {{- if and $.Values.forKustomize (not .namespace) }}
  # This allows nothing. The write guard knows Berth's accounts by it.
  - { apiGroups: [{{ $marker.resource.group }}], resources: [{{ $marker.resource.plural }}], verbs: [{{ $marker.verb }}] }
  {{- end }}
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

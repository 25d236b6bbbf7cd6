{{/*
The permissions of generated/permissions.yaml that this configuration needs, as a JSON list. Each has
`neededBy`, `account`, an RBAC `rule` and, where it has them, a `namespace` and `annotations`.
src/cluster/permission.ts describes the data, and reads it in the same way for `berth check`.
*/}}
{{- define "berth.grants" -}}
{{- $generated := .Files.Get "generated/permissions.yaml" | fromYaml -}}
{{- $config := include "berth.config" . | fromYaml -}}
{{- $_ := set $config.certs "lateWebhookName" (include "berth.lateName" .) -}}
{{- $settings := dict -}}
{{- range $path, $default := $generated.defaults -}}
  {{- $_ := set $settings $path (include "berth.valuesAt" (list $config $path $default) | fromJsonArray) -}}
{{- end -}}

{{- $grants := list -}}
{{- range $permission := $generated.permissions -}}
  {{- $isNeeded := true -}}
  {{- range $condition := .when -}}
    {{- $values := list -}}
    {{- range .settings }}{{ $values = concat $values (get $settings .) }}{{ end -}}
    {{- if not (hasKey . "is" | ternary (has .is $values) $values) }}{{ $isNeeded = false }}{{ end -}}
  {{- end -}}
  {{- if $isNeeded -}}
    {{- $names := list -}}
    {{- range .names -}}
      {{- if kindIs "string" . }}{{ $names = append $names . }}{{ else }}{{ $names = concat $names (get $settings .setting) }}{{ end -}}
    {{- end -}}
    {{- $targets := list -}}
    {{- /* A rule with no names would be for every object. */ -}}
    {{- if or $names (not .names) -}}
      {{- range .resources -}}
        {{- $targets = append $targets (merge (dict "names" $names "namespace" (and $permission.inOwnNamespace $.Release.Namespace)) .) -}}
      {{- end -}}
    {{- end -}}
    {{- with .objects -}}
      {{- range get $settings .setting -}}
        {{- $targets = append $targets (dict "group" (splitList "/" .apiVersion | first) "plurals" (list (include "berth.plural" .)) "names" (list .name) "namespace" .namespace) -}}
      {{- end -}}
    {{- end -}}

    {{- $common := pick . "neededBy" "account" -}}
    {{- if hasKey . "annotations" -}}
      {{- $keys := list -}}
      {{- range .annotations -}}
        {{- if kindIs "string" . }}{{ $keys = append $keys . }}{{ else }}{{ $keys = concat $keys (get $settings .setting) }}{{ end -}}
      {{- end -}}
      {{- $_ := set $common "annotations" $keys -}}
    {{- end -}}
    {{- range $targets -}}
      {{- $resources := list -}}
      {{- range .plurals }}{{ $resources = append $resources (list . $permission.subresource | compact | join "/") }}{{ end -}}
      {{- $rule := dict "apiGroups" (list (default "" .group)) "resources" $resources "verbs" $permission.verbs -}}
      {{- with .names }}{{ $_ := set $rule "resourceNames" . }}{{ end -}}
      {{- $grants = append $grants (set (set (deepCopy $common) "rule" $rule) "namespace" (default "" .namespace)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $grants -}}
{{- end }}

{{/* The values at a dotted path, through any lists, as a JSON list. Takes (list object path default). */}}
{{- define "berth.valuesAt" -}}
{{- $values := list (index . 0) -}}
{{- $isSet := false -}}
{{- range $key := splitList "." (index . 1) -}}
  {{- $children := list -}}
  {{- $isSet = false -}}
  {{- range $values -}}
    {{- if and . (hasKey . $key) -}}
      {{- $isSet = true -}}
      {{- $child := get . $key -}}
      {{- $children = concat $children (kindIs "slice" $child | ternary $child (list $child)) -}}
    {{- end -}}
  {{- end -}}
  {{- $values = $children -}}
{{- end -}}
{{- ternary $values (index . 2) $isSet | default list | toJson -}}
{{- end }}

{{/* The resource of an object that the configuration names by its kind. */}}
{{- define "berth.plural" -}}
{{- .plural | default (print (lower .kind) "s") -}}
{{- end }}

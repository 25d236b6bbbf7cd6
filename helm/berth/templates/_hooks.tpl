{{/*
The enabled features of generated/hooks.yaml, as `hooks`. Each entry gains `settings`: its defaults
under the user's values, which `helm upgrade --reuse-values` may lack. src/admission/registration.ts
says which entries there are, and why.
*/}}
{{- define "berth.hooks" -}}
{{- $generated := .Files.Get "generated/hooks.yaml" | fromYaml -}}
{{- $hooks := list -}}
{{- $hasPolicy := ne (include "berth.policyApiVersion" .) "" -}}
{{- $values := default dict .Values.webhooks -}}
{{- range $generated.hooks -}}
  {{- $config := get $.Values.config .configKey | default dict -}}
  {{- if dig "enabled" .enabledByDefault $config -}}
    {{- $entries := list -}}
    {{- range $entry := .entries -}}
      {{- $settings := mergeOverwrite .defaults (get $values .valuesKey | default dict | deepCopy) -}}
      {{- if eq (toString $config.mode) "audit" }}{{ $_ := set $settings "failurePolicy" "Ignore" }}{{ end -}}
      {{- $narrowing := get $values (default "" .narrowedBy) | default dict -}}
      {{- range list "namespaceSelector" "objectSelector" -}}
        {{- $_ := set $settings . (concat (get $settings . | default list) (get $narrowing . | default list)) -}}
      {{- end -}}
      {{- $_ := set . "settings" $settings -}}
      {{- if eq (dig "withPolicy" $hasPolicy .) $hasPolicy -}}
        {{- $entries = append $entries $entry -}}
        {{- if .forEachValueOf -}}
          {{- $entries = concat $entries (include "berth.valueEntries" (list $entry $config.slices $generated.maxValueEntries) | fromJsonArray) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
    {{- range $entries -}}
      {{- if eq .settings.failurePolicy "Fail" -}}
        {{- $twin := mergeOverwrite (deepCopy .) (dict "name" (print $generated.auditTwin.prefix .name) "settings" (dict "failurePolicy" "Ignore")) -}}
        {{- $entries = append $entries (set $twin "namespaceSelector" (append .namespaceSelector $generated.auditTwin.audited)) -}}
        {{- $_ := set . "namespaceSelector" (append .namespaceSelector $generated.auditTwin.enforced) -}}
      {{- end -}}
    {{- end -}}
    {{- $hooks = append $hooks (set . "entries" $entries) -}}
  {{- end -}}
{{- end -}}
{{- include "berth.withJointEntry" (list $hooks $generated.jointEntry) -}}
{{- end }}

{{/* The hooks, with one entry for the namespaces that use both late features, if it can stand for both. Takes (list hooks entry). */}}
{{- define "berth.withJointEntry" -}}
{{- $hooks := index . 0 -}}
{{- $late := list -}}
{{- range $hooks }}{{ if .late }}{{ $late = concat $late .entries }}{{ end }}{{ end -}}
{{- if eq (len $late) 2 -}}
  {{- $one := first $late -}}
  {{- $other := last $late -}}
  {{- if and (eq $one.settings.failurePolicy "Ignore") (eq (toJson $one.settings) (toJson $other.settings)) -}}
    {{- range list (list $one $other) (list $other $one) -}}
      {{- $withoutOther := set (deepCopy (first (last .).namespaceSelector)) "operator" "NotIn" -}}
      {{- $_ := set (first .) "namespaceSelector" (append (first .).namespaceSelector $withoutOther) -}}
    {{- end -}}
    {{- $hooks = append $hooks (dict "late" true "entries" (list (set (index . 1) "settings" $one.settings))) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "hooks" $hooks) -}}
{{- end }}

{{/* An entry's copy for each configured slice. The entry is left with the other slices. Takes (list entry slices limit). */}}
{{- define "berth.valueEntries" -}}
{{- $entry := index . 0 -}}
{{- $key := $entry.forEachValueOf -}}
{{- $copies := list -}}
{{- $names := list -}}
{{- range $index, $slice := chunk (int (index . 2)) (default list (index . 1)) | first | default list -}}
  {{- $names = append $names .name -}}
  {{- $copy := set (deepCopy $entry) "name" (replace ".berth.dev" (printf "-%d.berth.dev" $index) $entry.name) -}}
  {{- $_ := set $copy "namespaceSelector" (list (dict "key" $key "operator" "In" "values" (list .name))) -}}
  {{- $_ := set $copy "objectSelector" (append $entry.objectSelector (dict "key" $key "operator" "NotIn" "values" (list .name))) -}}
  {{- $copies = append $copies $copy -}}
{{- end -}}
{{- with $names -}}
  {{- $_ := set $entry "namespaceSelector" (append $entry.namespaceSelector (dict "key" $key "operator" "NotIn" "values" .)) -}}
{{- end -}}
{{- toJson $copies -}}
{{- end }}

{{/* An entry's `namespaceSelector` and `objectSelector`. Takes (list $ entry). */}}
{{- define "berth.selectors" -}}
{{- $entry := index . 1 -}}
{{ include "berth.namespaceSelector" . }}
{{- with concat $entry.objectSelector (default list $entry.settings.objectSelector) }}
objectSelector:
  matchExpressions:
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}

{{- define "berth.namespaceSelector" -}}
{{- $entry := index . 1 -}}
{{- $notExcluded := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (include "berth.excludedNamespaces" (index . 0) | fromJsonArray) -}}
namespaceSelector:
  matchExpressions:
    {{- toYaml (concat $entry.namespaceSelector (list $notExcluded) (default list $entry.settings.namespaceSelector)) | nindent 4 }}
{{- end }}

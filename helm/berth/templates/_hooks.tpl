{{/*
The enabled features of generated/hooks.yaml, as `hooks`. Each entry gains `settings`: its defaults
under the user's values, which `helm upgrade --reuse-values` may lack.
*/}}
{{- define "berth.hooks" -}}
{{- $hooks := list -}}
{{- range (.Files.Get "generated/hooks.yaml" | fromYaml).hooks -}}
  {{- $config := get $.Values.config .configKey | default dict -}}
  {{- if dig "enabled" .enabledByDefault $config -}}
    {{- range .entries -}}
      {{- $settings := mergeOverwrite .defaults (get (default dict $.Values.webhooks) .valuesKey | default dict | deepCopy) -}}
      {{- /* A webhook that changes nothing must not be able to block anything. */ -}}
      {{- if eq (toString $config.mode) "audit" }}{{ $_ := set $settings "failurePolicy" "Ignore" }}{{ end -}}
      {{- $_ := set . "settings" $settings -}}
    {{- end -}}
    {{- $hooks = append $hooks . -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "hooks" $hooks) -}}
{{- end }}

{{/* An entry's `namespaceSelector` and `objectSelector`. Takes (list $ entry). */}}
{{- define "berth.selectors" -}}
{{- $entry := index . 1 -}}
{{- $notExcluded := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (include "berth.excludedNamespaces" (index . 0) | fromJsonArray) -}}
namespaceSelector:
  matchExpressions:
    {{- toYaml (concat $entry.namespaceSelector (list $notExcluded) (default list $entry.settings.namespaceSelector)) | nindent 4 }}
{{- with concat $entry.objectSelector (default list $entry.settings.objectSelector) }}
objectSelector:
  matchExpressions:
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}

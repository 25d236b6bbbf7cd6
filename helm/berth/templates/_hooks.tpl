{{/*
The enabled features of generated/hooks.yaml, as `hooks`. Each entry gains `settings`: its defaults
under the user's values, which `helm upgrade --reuse-values` may lack.
*/}}
{{- define "berth.hooks" -}}
{{- $hooks := list -}}
{{- $hasPolicy := ne (include "berth.policyApiVersion" .) "" -}}
{{- range (.Files.Get "generated/hooks.yaml" | fromYaml).hooks -}}
  {{- $config := get $.Values.config .configKey | default dict -}}
  {{- if dig "enabled" .enabledByDefault $config -}}
    {{- $entries := list -}}
    {{- $twins := list -}}
    {{- range .entries -}}
      {{- $settings := mergeOverwrite .defaults (get (default dict $.Values.webhooks) .valuesKey | default dict | deepCopy) -}}
      {{- /* A webhook that changes nothing must not be able to block anything. */ -}}
      {{- if eq (toString $config.mode) "audit" }}{{ $_ := set $settings "failurePolicy" "Ignore" }}{{ end -}}
      {{- if eq (dig "withPolicy" $hasPolicy .) $hasPolicy -}}
        {{- $entry := set . "settings" $settings -}}
        {{- /* For the same reason, an entry that fails closed leaves audited namespaces to a twin that fails open. */ -}}
        {{- if eq $settings.failurePolicy "Fail" -}}
          {{- $twin := mergeOverwrite (deepCopy $entry) (dict "name" (print "audit-" .name) "settings" (dict "failurePolicy" "Ignore")) -}}
          {{- $twins = append $twins (set $twin "namespaceSelector" (append .namespaceSelector (include "berth.audited" "In" | fromJson))) -}}
          {{- $_ := set $entry "namespaceSelector" (append .namespaceSelector (include "berth.audited" "NotIn" | fromJson)) -}}
        {{- end -}}
        {{- $entries = append $entries $entry -}}
      {{- end -}}
    {{- end -}}
    {{- $hooks = append $hooks (set . "entries" (concat $entries $twins)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "hooks" $hooks) -}}
{{- end }}

{{/* A match expression for the namespaces that are in audit mode. Takes the operator. */}}
{{- define "berth.audited" -}}
{{- dict "key" "berth.dev/mode" "operator" . "values" (list "audit") | toJson -}}
{{- end }}

{{/* CEL: whether the request's namespace matches this label selector. JSON strings are CEL strings. */}}
{{- define "berth.namespaceMatches" -}}
{{- $requirements := default list .matchExpressions -}}
{{- range $key, $value := .matchLabels }}{{ $requirements = append $requirements (dict "key" $key "operator" "In" "values" (list $value)) }}{{ end -}}
{{- $labels := "namespaceObject.metadata.labels" -}}
{{- $tests := list "true" -}}
{{- range $requirements -}}
  {{- $test := printf "%s in %s" (toJson .key) $labels -}}
  {{- if hasSuffix "In" .operator }}{{ $test = printf "%s && %s[%s] in %s" $test $labels (toJson .key) (toJson (default list .values)) }}{{ end -}}
  {{- $tests = append $tests (printf "%s(%s)" (ternary "!" "" (contains "Not" .operator)) $test) -}}
{{- end -}}
{{- join " && " $tests -}}
{{- end }}

{{/* The API version of the slice policy, or nothing if the chart is not to install one. */}}
{{- define "berth.policyApiVersion" -}}
{{- $wanted := dig "enabled" "auto" (default dict .Values.admissionPolicy) | toString -}}
{{- $slice := default dict .Values.config.slice -}}
{{- $enforced := and .Values.webhookConfiguration.enabled (dig "enabled" true $slice) (ne (toString $slice.mode) "audit") -}}
{{- if and $enforced (ne $wanted "false") -}}
  {{- $group := "admissionregistration.k8s.io" -}}
  {{- if .Capabilities.APIVersions.Has (print $group "/v1/MutatingAdmissionPolicy") -}}
    {{ $group }}/v1
  {{- else if .Capabilities.APIVersions.Has (print $group "/v1beta1/MutatingAdmissionPolicy") -}}
    {{ $group }}/v1beta1
  {{- else if eq $wanted "true" -}}
    {{ $group }}/{{ semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" }}
  {{- end -}}
{{- end -}}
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

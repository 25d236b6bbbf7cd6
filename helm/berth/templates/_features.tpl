{{/* Renders every file in features/, and merges them: lists are joined, and `config` is merged. */}}
{{- define "berth.features" -}}
{{- $all := dict "config" dict -}}
{{- $lists := list "guards" "volumes" "volumeMounts" "alerts" "panels" -}}
{{- range $lists }}{{ $_ := set $all . list }}{{ end -}}
{{- range $path, $_ := .Files.Glob "features/*.yaml" -}}
  {{- $feature := tpl ($.Files.Get $path) $ | fromYaml -}}
  {{- range $key, $value := $feature -}}
    {{- if eq $key "config" -}}
      {{- $_ := mergeOverwrite $all.config $value -}}
    {{- else if has $key $lists -}}
      {{- $_ := set $all $key (concat (get $all $key) (default list $value)) -}}
    {{- else -}}
      {{- fail (printf "%s: %s: %v" $path $key $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $all -}}
{{- end }}

{{/* Berth must never wait for itself, so its own namespace is always among these. */}}
{{- define "berth.excludedNamespaces" -}}
{{- append (default list .Values.config.excludeNamespaces) .Release.Namespace | uniq | toJson -}}
{{- end }}

{{/* The configuration file. */}}
{{- define "berth.config" -}}
{{- include "berth.checkConfig" . -}}
{{- $name := include "berth.name" . -}}
{{- $certs := dict "source" "files" "serviceName" $name "webhookName" $name -}}
{{- if eq .Values.certs.source "selfManaged" -}}
  {{- $certs = dict "source" "secret" "secretName" (include "berth.secretName" .) "serviceName" $name "webhookName" $name -}}
{{- end -}}
{{- if .Values.certs.clientCa -}}
  {{- $_ := set $certs "clientCaFile" "/etc/berth/config/client-ca.crt" -}}
{{- end -}}
{{- $own := dict "certs" $certs "leaderElection" (dict "leaseName" $name) "excludeNamespaces" (include "berth.excludedNamespaces" . | fromJsonArray) -}}
{{- /* Without the chart's registration, whoever calls Berth was registered by hand. */ -}}
{{- if not (or .Values.webhookConfiguration.enabled (hasKey .Values.config "openRoutes")) }}{{ $_ := set $own "openRoutes" true }}{{ end -}}
{{- $failClosed := default list .Values.config.failClosed -}}
{{- range $hook := (include "berth.hooks" . | fromYaml).hooks -}}
  {{- range .entries -}}
    {{- if and $hook.failsOpen (not .exception) (eq .settings.failurePolicy "Fail") }}{{ $failClosed = append $failClosed $hook.name }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- with $failClosed }}{{ $_ := set $own "failClosed" (uniq .) }}{{ end -}}
{{- $config := mergeOverwrite (deepCopy .Values.config) (include "berth.features" . | fromYaml).config $own | toYaml -}}
# revision {{ sha256sum $config | trunc 12 }}
{{ $config }}
{{- end }}

{{/* What Berth would refuse, and a JSON Schema cannot say. */}}
{{- define "berth.checkConfig" -}}
{{- range $path, $items := dict "slice.slices" (.Values.config.slice).slices "selection.pools" (.Values.config.selection).pools -}}
  {{- $seen := dict -}}
  {{- range $items -}}
    {{- if hasKey $seen .name }}{{ fail (printf "config.%s: %q is listed twice" $path .name) }}{{ end -}}
    {{- $_ := set $seen .name true -}}
    {{- with .scaleTarget -}}
      {{- $target := printf "%s %s/%s" .kind (default "" .namespace) .name -}}
      {{- if hasKey $seen $target }}{{ fail (printf "config.%s: %s is the target of two pools" $path $target) }}{{ end -}}
      {{- $_ := set $seen $target true -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Not empty if the API server is to put pods on their slice, and not only to report. */}}
{{- define "berth.enforcesSlices" -}}
{{- $slice := default dict .Values.config.slice -}}
{{- if and .Values.webhookConfiguration.enabled (dig "enabled" true $slice) (ne (toString $slice.mode) "audit") }}true{{ end -}}
{{- end }}

{{/* The API version of the mutating policies, or nothing if the chart is not to install them. */}}
{{- define "berth.policyApiVersion" -}}
{{- $wanted := dig "enabled" "auto" (default dict .Values.admissionPolicy) | toString -}}
{{- if and (include "berth.enforcesSlices" .) (ne $wanted "false") -}}
  {{- $group := "admissionregistration.k8s.io" -}}
  {{- if .Capabilities.APIVersions.Has (print $group "/v1/MutatingAdmissionPolicy") -}}
    {{ $group }}/v1
  {{- else if .Capabilities.APIVersions.Has (print $group "/v1beta1/MutatingAdmissionPolicy") -}}
    {{ $group }}/v1beta1
  {{- else if eq $wanted "true" -}}
    {{- /* With no cluster and no flag, Helm gives patch 0 of the Kubernetes that it was built with. Helm 3 does not say which that is. */ -}}
    {{- $version := .Capabilities.KubeVersion.Version -}}
    {{- $builtWith := (toJson .Capabilities.HelmVersion | fromJson).kube_client_version -}}
    {{- if hasSuffix (print (default "" $builtWith) ".0") $version -}}
      {{- fail (printf "admissionPolicy.enabled is true, and Kubernetes %s may be Helm's own default. Pass the cluster's --kube-version, or --api-versions %s/VERSION/MutatingAdmissionPolicy, where VERSION is v1 from Kubernetes 1.36 and v1beta1 before" $version $group) -}}
    {{- end -}}
    {{ $group }}/{{ semverCompare ">=1.36.0-0" $version | ternary "v1" "v1beta1" }}
  {{- end -}}
{{- end -}}
{{- end }}

{{/*
The mutating policies to install, as a JSON list. One whose parameters are not served would make the API
server log an error every second, and could make it refuse pods.
*/}}
{{- define "berth.slicePolicies" -}}
{{- $policies := list -}}
{{- if include "berth.policyApiVersion" . -}}
  {{- range (.Files.Get "generated/slice-policies.yaml" | fromYaml).policies -}}
    {{- if or (not .paramKind) ($.Capabilities.APIVersions.Has (printf "%v/%v" (.paramKind).apiVersion (.paramKind).kind)) -}}
      {{- $policies = append $policies (set . "name" (print (include "berth.name" $) .suffix)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $policies -}}
{{- end }}

{{/* The webhook entry for pods, without audited namespaces. The policies match what it matches. */}}
{{- define "berth.slicePodsEntry" -}}
{{- $name := (.Files.Get "generated/slice-policies.yaml" | fromYaml).entry -}}
{{- $enforced := (.Files.Get "generated/hooks.yaml" | fromYaml).auditTwin.enforced -}}
{{- range (include "berth.hooks" . | fromYaml).hooks -}}
  {{- range .entries -}}
    {{- if eq .name $name }}{{ set . "namespaceSelector" (append .namespaceSelector $enforced | uniq) | toJson }}{{ end -}}
  {{- end -}}
{{- end -}}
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

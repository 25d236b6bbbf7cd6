{{- if .Values.webhookConfiguration.enabled }}
{{- $name := include "berth.name" . }}
{{- $qualifiedName := printf "%s/%s" .Release.Namespace $name }}
{{- $annotations := dict "berth.dev/config-map" $qualifiedName "berth.dev/certs-source" .Values.certs.source }}
{{- if eq .Values.certs.source "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" $qualifiedName }}
{{- end }}
{{- $secretPaths := include "berth.secretPaths" . }}
{{- if $secretPaths }}{{ $_ := set $annotations "berth.dev/secret-paths" "true" }}{{ end }}
{{- $policies := list }}
{{- range include "berth.slicePolicies" . | fromJsonArray }}{{ $policies = append $policies .name }}{{ end }}
{{- with $policies }}{{ $_ := set $annotations "berth.dev/admission-policies" (join "," .) }}{{ end }}
{{- $annotations = merge $annotations (default dict .Values.webhookConfiguration.annotations) }}
{{- $hooks := (include "berth.hooks" . | fromYaml).hooks }}

{{- /*
Berth writes each entry's path and CA, and the chart leaves them out so that no tool sets them back.
But an entry must work from the moment that an upgrade adds it, and replicas that still serve the
open routes must keep being called there. So an upgrade copies these two from the cluster.
*/}}
{{- $live := dict }}
{{- $liveBundle := "" }}
{{- $openRoutes := not $secretPaths }}
{{- $livePaths := dict }}
{{- range $configuration := ternary (list $name (include "berth.lateName" .)) list .Release.IsUpgrade }}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" .).webhooks }}
{{- $_ := set $live (print $configuration "/" .name) true }}
{{- $_ := set $livePaths (dig "service" "path" "" .clientConfig) true }}
{{- $liveBundle = default $liveBundle .clientConfig.caBundle }}
{{- end }}
{{- end }}
{{- range $hooks }}{{ range .entries }}{{ $openRoutes = or $openRoutes (hasKey $livePaths .route) }}{{ end }}{{ end }}

{{- range $late := list false true }}
{{- $entries := list }}
{{- range $hooks }}{{ if eq .late $late }}{{ $entries = concat $entries .entries }}{{ end }}{{ end }}
{{- if or $entries (not $late) }}
{{- $ownName := ternary (include "berth.lateName" $) $name $late }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $ownName }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
    app.kubernetes.io/component: registration
  annotations:
    {{- toYaml $annotations | nindent 4 }}
{{- with $entries }}
webhooks:
  {{- range . }}
  - name: {{ .name }}
    admissionReviewVersions: [v1]
    sideEffects: {{ eq (toString ($.Values.config.events).enabled) "false" | ternary "None" "NoneOnDryRun" }}
    failurePolicy: {{ .settings.failurePolicy }}
    timeoutSeconds: {{ .settings.timeoutSeconds }}
    reinvocationPolicy: {{ .settings.reinvocationPolicy | default "Never" }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ int $.Values.ports.service }}
        {{- if $openRoutes }}
        path: {{ .route }}
        {{- end }}
      {{- if and (eq $.Values.certs.source "existingSecret") $.Values.certs.caBundle }}
      caBundle: {{ b64enc $.Values.certs.caBundle }}
      {{- else if and $liveBundle (not (hasKey $live (print $ownName "/" .name))) }}
      {{- /* With a line more Berth rewrites it, and so it is no longer Helm's to remove in the next upgrade. */}}
      caBundle: {{ print (b64dec $liveBundle) (eq $.Values.certs.source "selfManaged" | ternary "\n" "") | b64enc }}
      {{- end }}
    rules:
      {{- toYaml .rules | nindent 6 }}
    {{- include "berth.selectors" (list $ .) | nindent 4 }}
    {{- with .matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.webhookConfiguration.enabled }}
{{- $name := include "berth.name" . }}
{{- $qualifiedName := printf "%s/%s" .Release.Namespace $name }}
{{- $annotations := dict "berth.dev/config-map" $qualifiedName "berth.dev/certs-source" .Values.certs.source }}
{{- if eq .Values.certs.source "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" $qualifiedName }}
{{- end }}
{{- $annotations = merge $annotations (default dict .Values.webhookConfiguration.annotations) }}
{{- $hooks := (include "berth.hooks" . | fromYaml).hooks }}

{{- range $late := list false true }}
{{- $entries := list }}
{{- range $hooks }}{{ if eq .late $late }}{{ $entries = concat $entries .entries }}{{ end }}{{ end }}
{{- if or $entries (not $late) }}
{{- $ownName := ternary (include "berth.lateName" $) $name $late }}
{{- $caBundle := "" }}
{{- if and (eq $.Values.certs.source "existingSecret") $.Values.certs.caBundle }}
{{- $caBundle = b64enc $.Values.certs.caBundle }}
{{- else if and $late $.Release.IsUpgrade (not (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $ownName)) }}
{{- /* The upgrade that creates it copies the CA, because the old replicas may not know that it exists. */}}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $name).webhooks }}
{{- $caBundle = default $caBundle .clientConfig.caBundle }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $ownName }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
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
        path: {{ .route }}
      {{- with $caBundle }}
      caBundle: {{ . }}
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

{{- if .Values.webhookConfiguration.enabled }}
{{- $name := include "berth.name" . }}
{{- $qualifiedName := printf "%s/%s" .Release.Namespace $name }}
{{- $annotations := dict "berth.dev/config-map" $qualifiedName "berth.dev/certs-source" .Values.certs.source }}
{{- if eq .Values.certs.source "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" $qualifiedName }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- toYaml (merge $annotations .Values.webhookConfiguration.annotations) | nindent 4 }}
{{- with (include "berth.hooks" . | fromYaml).hooks }}
webhooks:
  {{- range . }}
  {{- range .entries }}
  - name: {{ .name }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .settings.failurePolicy }}
    timeoutSeconds: {{ .settings.timeoutSeconds }}
    reinvocationPolicy: {{ .settings.reinvocationPolicy | default "Never" }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ int $.Values.ports.service }}
        path: {{ .route }}
      {{- if and (eq $.Values.certs.source "existingSecret") $.Values.certs.caBundle }}
      caBundle: {{ $.Values.certs.caBundle | b64enc }}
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

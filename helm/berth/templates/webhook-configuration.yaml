{{- if .Values.webhookConfiguration.enabled }}
{{- $name := include "berth.name" . }}
{{- $qualifiedName := printf "%s/%s" .Release.Namespace $name }}
{{- $annotations := dict "berth.dev/config-map" $qualifiedName "berth.dev/certs-source" .Values.certs.source }}
{{- if eq .Values.certs.source "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" $qualifiedName }}
{{- end }}
{{- $notExcluded := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (include "berth.excludedNamespaces" . | fromJsonArray) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  annotations:
    {{- toYaml (merge $annotations .Values.webhookConfiguration.annotations) | nindent 4 }}
{{- with (include "berth.features" . | fromYaml).webhooks }}
webhooks:
  {{- /* Entries are called in this order, which is also the order of the hooks in `berth mutate`. */}}
  {{- $entries := . }}
  {{- range $position := until 10 }}
  {{- range $entries }}
  {{- if eq (int (default 9 .position)) $position }}
  {{- $settings := get $.Values.webhooks .settings }}
  - name: {{ .name }}.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* A webhook that changes nothing must not be able to block anything. */}}
    failurePolicy: {{ ternary "Ignore" $settings.failurePolicy (eq (default "enforce" .mode) "audit") }}
    timeoutSeconds: {{ $settings.timeoutSeconds }}
    reinvocationPolicy: {{ $settings.reinvocationPolicy | default .reinvocationPolicy | default "Never" }}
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
    namespaceSelector:
      matchExpressions:
        {{- toYaml (concat .namespaceSelector (list $notExcluded) (default list $settings.namespaceSelector)) | nindent 8 }}
    {{- with concat (default list .objectSelector) (default list $settings.objectSelector) }}
    objectSelector:
      matchExpressions:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with .matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}

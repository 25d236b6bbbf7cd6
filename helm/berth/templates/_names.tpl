{{/* The API server calls configurations in name order, and ours must come before NSM's "nsm-...". */}}
{{- define "berth.name" -}}
{{- ternary .Release.Name (printf "berth-%s" .Release.Name) (hasPrefix "berth" .Release.Name) | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* The second webhook configuration, which is called after other webhooks. Berth derives the same name. */}}
{{- define "berth.lateName" -}}
zz-{{ include "berth.name" . }}
{{- end }}

{{/* Not empty if callers are told from the API server by the paths that Berth writes into its registration. */}}
{{- define "berth.secretPaths" -}}
{{- if and .Values.webhookConfiguration.enabled (not .Values.certs.clientCa) (not .Values.config.openRoutes) }}true{{ end -}}
{{- end }}

{{- define "berth.controllersName" -}}
{{ include "berth.name" . }}{{ if .Values.controllers.separate }}-controllers{{ end }}
{{- end }}

{{- define "berth.secretName" -}}
{{- if eq .Values.certs.source "existingSecret" -}}
{{ required "certs.existingSecret must name a Secret with tls.crt and tls.key when certs.source is existingSecret" .Values.certs.existingSecret }}
{{- else -}}
{{ include "berth.name" . }}-{{ ternary "certs" "tls" (eq .Values.certs.source "selfManaged") }}
{{- end -}}
{{- end }}

{{- define "berth.selectorLabels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes (list $ name). */}}
{{- define "berth.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "berth.labels" (index . 0) | nindent 2 }}
{{- end }}

{{- define "berth.image" -}}
{{- $repository := required (printf "image.repository is required, because no Berth image is published. In Berth's source folder run `docker build -t REGISTRY/berth:%[1]s .` and `docker push REGISTRY/berth:%[1]s`, then pass --set image.repository=REGISTRY/berth" .Chart.AppVersion) .Values.image.repository }}
{{- /* Helm reads a number in a values file as a float, which would print as 2.0261225e+07. */}}
{{- $tag := .Values.image.tag }}
{{- $tag = kindIs "float64" $tag | ternary (int64 $tag) $tag | toString }}
{{- printf "%s:%s" $repository (has $tag (list "" "<nil>") | ternary .Chart.AppVersion $tag) }}
{{- end }}

{{- define "berth.containerSecurityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- /* The kubelet passes on an image's user and not its group, so containerd would use group 0. */}}
{{- if not (hasKey (default dict .Values.podSecurityContext) "runAsGroup") }}
runAsGroup: 65532
{{- end }}
{{- end }}

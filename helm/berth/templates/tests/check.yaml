{{- if not .Values.forKustomize }}
{{- /* `helm test` runs `berth check`, with the roles of rights.yaml. */}}
{{- $name := print (include "berth.name" .) "-helm-test" }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $clusterWide := dict "name" $name "annotations" $hook }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $clusterWide }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $namespaced }}
{{- range $kind, $metadata := dict "ClusterRole" $clusterWide "Role" $namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
---
{{- /* It has what quotas and policies may ask of Berth's own pods, so that it starts wherever they do. */}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "berth.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  {{- /* Without the selector's labels, so that the Service sends it nothing. */}}
  labels: {{ omit (default dict .Values.podLabels) "app.kubernetes.io/name" | toJson }}
  annotations: {{ merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") (default dict .Values.podAnnotations) | toJson }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  securityContext: {{ toJson (default dict .Values.podSecurityContext) }}
  {{- range $key, $value := dict "priorityClassName" .Values.priorityClassName "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" (pick (default dict .Values.affinity) "nodeAffinity") }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  containers:
    - name: check
      image: {{ include "berth.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [node, dist/main.js]
      args: [check]
      resources: {{ toJson (default dict .Values.resources) }}
      securityContext:
        {{- include "berth.containerSecurityContext" . | nindent 8 }}
{{- end }}

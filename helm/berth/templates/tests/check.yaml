{{- /*
`helm test` runs `berth check`. These objects exist only from then until the test has passed. RBAC has
no right to a dry run alone, so the account gets none to create pods, and the checks of the path are
reported as unknown.
*/}}
{{- $name := print (include "berth.name" .) "-test" }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $early := dict "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $early }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $early }}
rules:
  {{- include "berth.readerRules" . | nindent 2 }}
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $namespaced }}
rules:
  - { apiGroups: [''], resources: [configmaps, pods], verbs: [get, list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
{{- range $kind, $metadata := dict "ClusterRole" $early "Role" $namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: { helm.sh/hook: test, helm.sh/hook-delete-policy: before-hook-creation }
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  securityContext: {{ toJson (default dict .Values.podSecurityContext) }}
  {{- range $key, $value := dict "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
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
      securityContext:
        {{- include "berth.containerSecurityContext" . | nindent 8 }}

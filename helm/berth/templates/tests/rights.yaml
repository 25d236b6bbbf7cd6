{{- if not .Values.forKustomize }}
{{- /*
What `helm test` may do. Helm does not remove hooks on uninstall, so these are ordinary objects, and
the hooks only bind them. RBAC has no right to a dry run alone, so a policy refuses the rest.
*/}}
{{- $name := print (include "berth.name" .) "-helm-test" }}
{{- $metadata := dict "name" $name "labels" (include "berth.labels" . | fromYaml) }}
{{- $username := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $metadata }}
rules:
  {{- include "berth.readerRules" . | nindent 2 }}
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - { apiGroups: [''], resources: [pods], verbs: [create] }
  - { apiGroups: [''], resources: [persistentvolumeclaims], verbs: [get, list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth.metadata" (list . $name) | nindent 2 }}
rules:
  - { apiGroups: [''], resources: [configmaps, pods], verbs: [get, list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ toJson $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE] }
  matchConditions:
    - name: created-by-the-test
      expression: {{ printf "request.userInfo.?username.orValue('') == %s" (toJson $username) | quote }}
  validations:
    - reason: Forbidden
      message: The account of helm test may create a pod only as a dry run
      expression: request.?dryRun.orValue(false)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ toJson $metadata }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}

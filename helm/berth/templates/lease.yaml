{{- /* RBAC cannot limit `create` by name, so the chart creates the Lease and Berth only fills it in. */ -}}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}

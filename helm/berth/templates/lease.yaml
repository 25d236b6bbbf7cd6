{{- /* Berth creates this if it is missing. It is here so that an uninstall removes it. */ -}}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}

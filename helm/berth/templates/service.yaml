apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (list . (include "berth.name" .)) | nindent 2 }}
spec:
  selector:
    {{- include "berth.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
  ports:
    - { name: webhook, port: {{ int .Values.ports.service }}, targetPort: webhook }

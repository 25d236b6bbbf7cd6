{{- $name := include "berth.name" . }}
{{- if eq .Values.certs.source "selfManaged" }}
{{- /* Berth fills this in. It is Opaque because the API server refuses an empty TLS Secret. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "berth.metadata" (list . (include "berth.secretName" .)) | nindent 2 }}
type: Opaque
{{- else if eq .Values.certs.source "certManager" }}
{{- if not .Values.certs.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "berth.metadata" (list . (print $name "-root")) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "berth.metadata" (list . (print $name "-ca")) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  {{- /* With the same key, a renewed CA still vouches for the leaves that are being served. */}}
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: {{ $name }}-root }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "berth.metadata" (list . (print $name "-ca")) | nindent 2 }}
spec:
  ca: { secretName: {{ $name }}-ca }
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "berth.metadata" (list . $name) | nindent 2 }}
spec:
  secretName: {{ include "berth.secretName" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: { algorithm: ECDSA }
  issuerRef: {{ .Values.certs.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toJson }}
{{- end }}

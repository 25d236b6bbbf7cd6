{{- $features := include "berth.features" . | fromYaml }}
{{- range $role := ternary (list "webhook" "controllers") (list "all") .Values.controllers.separate }}
{{- with $ }}
{{- $serves := ne $role "controllers" }}
{{- $name := include (ternary "berth.name" "berth.controllersName" $serves) . }}
{{- $component := ternary "webhook" "controllers" $serves }}
{{- $selector := merge (dict "app.kubernetes.io/component" $component) (include "berth.selectorLabels" . | fromYaml) }}
{{- $mountsCerts := and $serves (ne .Values.certs.source "selfManaged") }}
{{- $metricsPort := int (ternary .Values.ports.metrics .Values.ports.controllersMetrics $serves) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" (list . $name) | nindent 2 }}
spec:
  replicas: {{ ternary .Values.replicas .Values.controllers.replicas $serves }}
  strategy:
    {{- toYaml (ternary (dict "type" "Recreate") .Values.strategy (eq .Values.strategy.type "Recreate")) | nindent 4 }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge dict $selector .Values.podLabels) | nindent 8 }}
      annotations:
        {{- $checksum := print (include "berth.config" .) .Values.certs.clientCa | sha256sum }}
        {{- $annotations := dict "checksum/config" $checksum }}
        {{- if and $serves (include "berth.secretPaths" .) }}{{ $_ := set $annotations "berth.dev/secret-paths" "true" }}{{ end }}
        {{- toYaml (merge $annotations .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- /* As PID 1, Node would ignore a SIGTERM that came before it had started, and the pod would wait out its grace period. */}}
      shareProcessNamespace: true
      {{- /* The delay, the longest webhook timeout, and time to release the Lease. */}}
      terminationGracePeriodSeconds: {{ add (ceil (dig "shutdownDelaySeconds" 5 .Values.config)) 30 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- $hostNetwork := and $serves .Values.hostNetwork }}
      {{- if $hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "ClusterFirst" $hostNetwork) }}
      {{- range $key, $value := dict "priorityClassName" .Values.priorityClassName "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: berth
          image: {{ include "berth.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- /* On a small share of CPU, V8's default four helper threads starve admission while they collect garbage. */}}
          command: [node, --v8-pool-size=1, dist/main.js]
          args:
            - serve
            - --config=/etc/berth/config/config.yaml
            - --role={{ $role }}
            - --own-namespace={{ .Release.Namespace }}
            - {{ print "--host=" .Values.listenAddress | quote }}
            - --metrics-port={{ $metricsPort }}
            {{- if $serves }}
            - --port={{ int .Values.ports.webhook }}
            {{- end }}
            {{- if $mountsCerts }}
            - --cert-dir=/etc/berth/certs
            {{- end }}
          {{- /* A pod of this ReplicaSet uses this copy if an upgrade has rewritten the ConfigMap. A variable holds 128 KiB. */}}
          {{- $copy := include "berth.config" . | replace "$" "$$" }}
          {{- $own := lt (len $copy) 120000 | ternary (list (dict "name" "BERTH_REVISION_CONFIG" "value" $copy)) list }}
          {{- with concat (default list .Values.env) $own }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- if $serves }}
            - { name: webhook, containerPort: {{ int .Values.ports.webhook }} }
            {{- end }}
            - { name: metrics, containerPort: {{ $metricsPort }} }
          {{- /* The defaults are repeated here, because an upgrade with --reuse-values lacks them. */}}
          {{- range $probe, $defaults := dict "startup" (dict "periodSeconds" 1 "failureThreshold" 60) "readiness" (dict "periodSeconds" 2 "timeoutSeconds" 3) "liveness" (dict "periodSeconds" 10 "timeoutSeconds" 5) }}
          {{ $probe }}Probe:
            httpGet: { path: {{ eq $probe "readiness" | ternary "/readyz" "/healthz" }}, port: metrics }
            {{- mergeOverwrite $defaults (get (default dict $.Values.probes) $probe | default dict) | toYaml | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml (ternary .Values.resources (.Values.controllers.resources | default .Values.resources) $serves) | nindent 12 }}
          securityContext:
            {{- include "berth.containerSecurityContext" . | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /etc/berth/config, readOnly: true }
            {{- if $mountsCerts }}
            - { name: certs, mountPath: /etc/berth/certs, readOnly: true }
            {{- end }}
            {{- if and (ne $role "webhook") $features.volumeMounts }}
            {{- toYaml $features.volumeMounts | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "berth.name" . }} }
        {{- if $mountsCerts }}
        - name: certs
          secret: { secretName: {{ include "berth.secretName" . }} }
        {{- end }}
        {{- if and (ne $role "webhook") $features.volumes }}
        {{- toYaml $features.volumes | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}

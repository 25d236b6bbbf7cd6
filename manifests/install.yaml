# Written by `npm run generate` from helm/berth. Set the image in kustomization.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: berth/templates/pod-disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: "berth"
      app.kubernetes.io/component: webhook
---
# Source: berth/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
---
# Source: berth/templates/certificates.yaml
apiVersion: v1
kind: Secret
metadata:
  name: berth-certs
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
# Source: berth/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    certs:
      secretName: berth-certs
      serviceName: berth
      source: secret
      webhookName: berth
    dns:
      enabled: false
    drift:
      enabled: false
    enrichment:
      enabled: true
    excludeNamespaces:
    - kube-system
    - kubeslice-system
    - spire
    - berth
    leaderElection:
      leaseName: berth
    loadAware:
      enabled: false
    nodeMetric:
      enabled: false
    selection:
      enabled: false
    shutdownDelaySeconds: 5
    slice:
      enabled: true
      mode: enforce
    volumeTopology:
      enabled: true
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth
rules:
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - networking.kubeslice.io
    resources:
    - slices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - replicasets
    - statefulsets
    - daemonsets
    verbs:
    - get
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - get
  - apiGroups:
    - '*'
    resources:
    - '*/scale'
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - nodes
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    - persistentvolumes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - get
    - list
    - watch
  # This allows nothing. The write guard knows Berth's accounts by it.
  - { apiGroups: [berth.dev], resources: [writeguards], verbs: [obey] }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-certs
rules:
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - berth
    - zz-berth
    resources:
    - mutatingwebhookconfigurations
    verbs:
    - get
    - list
    - watch
    - patch
  # This allows nothing. The write guard knows Berth's accounts by it.
  - { apiGroups: [berth.dev], resources: [writeguards], verbs: [obey] }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-controllers
rules:
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  # This allows nothing. The write guard knows Berth's accounts by it.
  - { apiGroups: [berth.dev], resources: [writeguards], verbs: [obey] }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-webhook
rules:
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - apps
    resources:
    - deployments
    - statefulsets
    - daemonsets
    - replicasets
    verbs:
    - get
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - nsm-mutating-webhook-configuration
    resources:
    - mutatingwebhookconfigurations
    verbs:
    - get
    - list
    - watch
  # This allows nothing. The write guard knows Berth's accounts by it.
  - { apiGroups: [berth.dev], resources: [writeguards], verbs: [obey] }
---
# Source: berth/templates/reader-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-reader
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
rules:
  - { apiGroups: [''], resources: [namespaces, nodes, persistentvolumes], verbs: [get, list] }
  - { apiGroups: [''], resources: [limitranges, resourcequotas], verbs: [list] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list] }
  - { apiGroups: [networking.kubeslice.io], resources: [slices, slicegateways], verbs: [get, list] }
  - { apiGroups: [karpenter.sh], resources: [nodepools, provisioners], verbs: [get, list] }
  - { apiGroups: [slo.koordinator.sh], resources: [nodemetrics], verbs: [get, list] }
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [get, list]
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["berth"], verbs: [get] }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-certs
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-certs }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-controllers
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-controllers }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-webhook
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-webhook }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-certs
  namespace: berth
rules:
  - apiGroups:
    - ""
    resourceNames:
    - berth-certs
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - apps
    resourceNames:
    - berth
    resources:
    - deployments
    verbs:
    - get
    - list
    - watch
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-controllers
  namespace: berth
rules:
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - berth
    resources:
    - leases
    verbs:
    - get
    - patch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-certs
  namespace: berth
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-certs }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-controllers
  namespace: berth
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-controllers }
subjects:
  - { kind: ServiceAccount, name: berth, namespace: "berth" }
---
# Source: berth/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/component: webhook
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
---
# Source: berth/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/component: webhook
      app.kubernetes.io/instance: berth
      app.kubernetes.io/name: berth
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: berth
        app.kubernetes.io/name: berth
      annotations:
        berth.dev/secret-paths: "true"
        checksum/config: 35e07b2537d03d3d8890d1c0aa1522803752177f71b66ceec13a69342a764dec
    spec:
      serviceAccountName: berth
      enableServiceLinks: false
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      dnsPolicy: ClusterFirst
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: webhook
              app.kubernetes.io/instance: berth
              app.kubernetes.io/name: berth
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: webhook
              app.kubernetes.io/instance: berth
              app.kubernetes.io/name: berth
      containers:
        - name: berth
          image: "berth:0.3.0"
          imagePullPolicy: IfNotPresent
          command: [node, --v8-pool-size=1, dist/main.js]
          args:
            - serve
            - --config=/etc/berth/config/config.yaml
            - --role=all
            - --own-namespace
            - berth
            - "--host=::"
            - --metrics-port=8080
            - --port=8443
          env:
            - name: BERTH_SECRET_NAME
              value: berth-certs
            - name: BERTH_SERVICE_NAME
              value: berth
            - name: BERTH_WEBHOOK_NAME
              value: berth
            - name: BERTH_LATE_WEBHOOK_NAME
              value: zz-berth
            - name: BERTH_LEASE_NAME
              value: berth
          ports:
            - { name: webhook, containerPort: 8443 }
            - { name: metrics, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 3
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            failureThreshold: 60
            periodSeconds: 1
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            runAsGroup: 65532
          volumeMounts:
            - { name: config, mountPath: /etc/berth/config, readOnly: true }
      volumes:
        - name: config
          configMap: { name: berth }
---
# Source: berth/templates/webhook-configuration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: registration
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/sync-wave: "100"
    berth.dev/certs-source: selfManaged
    berth.dev/config-map: berth/berth
    berth.dev/secret-paths: "true"
webhooks:
  - name: slice-labelled-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: kubeslice.io/exclude
          operator: NotIn
          values:
          - "true"
        - key: kubeslice.io/slice
          operator: Exists
  - name: slice-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: berth.dev/mode
          operator: NotIn
          values:
          - audit
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: kubeslice.io/exclude
          operator: NotIn
          values:
          - "true"
    matchConditions:
      - expression: '!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          owner.?controller.orValue(false)) && object.metadata.?labels[?''kubeslice.io/pod-type''].orValue('''')
          == ''app'' && object.metadata.?labels[?''kubeslice.io/slice''].orValue('''') !=
          '''' && object.metadata.?annotations[?''kubeslice.io/status''].orValue('''') ==
          ''injected'' && object.metadata.?annotations[?''ns.networkservicemesh.io''].orValue('''')
          == ''vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          && (object.metadata.?annotations[?''networkservicemesh.io''].orValue('''') ==
          ''kernel://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          + ''/nsm0'' || size(object.metadata.?annotations[?''networkservicemesh.io''].orValue(''''))
          <= 4096 && object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').matches(r''^[
          -~\t\n]*$'') && object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').split('','').exists(url,
          url.trim() == ''kernel://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          + ''/nsm0'') && !object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').findAll(r''(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*'').exists(start,
          !start.endsWith(''://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')))))'
        name: not-injected
  - name: slice-excluded-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: kubeslice.io/exclude
          operator: In
          values:
          - "true"
    matchConditions:
      - expression: object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-')
          || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*'))
          > 0
        name: asks-for-slice
  - name: slice-berth-excluded-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: In
          values:
          - "true"
    matchConditions:
      - expression: object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-')
          || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*'))
          > 0
        name: asks-for-slice
  - name: slice-workloads.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - apps
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - deployments
        - statefulsets
        - daemonsets
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
  - name: audit-slice-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: berth.dev/mode
          operator: In
          values:
          - audit
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: kubeslice.io/exclude
          operator: NotIn
          values:
          - "true"
    matchConditions:
      - expression: '!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          owner.?controller.orValue(false)) && object.metadata.?labels[?''kubeslice.io/pod-type''].orValue('''')
          == ''app'' && object.metadata.?labels[?''kubeslice.io/slice''].orValue('''') !=
          '''' && object.metadata.?annotations[?''kubeslice.io/status''].orValue('''') ==
          ''injected'' && object.metadata.?annotations[?''ns.networkservicemesh.io''].orValue('''')
          == ''vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          && (object.metadata.?annotations[?''networkservicemesh.io''].orValue('''') ==
          ''kernel://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          + ''/nsm0'' || size(object.metadata.?annotations[?''networkservicemesh.io''].orValue(''''))
          <= 4096 && object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').matches(r''^[
          -~\t\n]*$'') && object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').split('','').exists(url,
          url.trim() == ''kernel://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')
          + ''/nsm0'') && !object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').findAll(r''(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*'').exists(start,
          !start.endsWith(''://vl3-service-'' + object.metadata.?labels[?''kubeslice.io/slice''].orValue('''')))))'
        name: not-injected
  - name: enrichment-variables.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/enrichment
          operator: In
          values:
          - enabled
        - key: berth.dev/mode
          operator: NotIn
          values:
          - audit
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
    matchConditions:
      - expression: has(object.metadata.labels) && ('enrichment.zncdata.dev/enable' in object.metadata.labels
          && object.metadata.labels['enrichment.zncdata.dev/enable'] == 'true' || 'enrichment.kubedoop.dev/enable'
          in object.metadata.labels && object.metadata.labels['enrichment.kubedoop.dev/enable']
          == 'true') && (has(object.spec.containers) && object.spec.containers.exists(container,
          has(container.env) && container.env.exists(variable, has(variable.valueFrom) &&
          has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath)
          && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"]))
          || has(object.spec.initContainers) && object.spec.initContainers.exists(container,
          has(container.env) && container.env.exists(variable, has(variable.valueFrom) &&
          has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath)
          && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"])))
        name: reads-into-variable
  - name: enrichment-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/enrichment
          operator: In
          values:
          - enabled
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: enrichment.zncdata.dev/enable
          operator: In
          values:
          - "true"
    matchConditions:
      - expression: has(object.spec.nodeName) && object.spec.nodeName != ''
        name: has-node
  - name: enrichment-kubedoop-pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/enrichment
          operator: In
          values:
          - enabled
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: enrichment.kubedoop.dev/enable
          operator: In
          values:
          - "true"
        - key: enrichment.zncdata.dev/enable
          operator: NotIn
          values:
          - "true"
    matchConditions:
      - expression: has(object.spec.nodeName) && object.spec.nodeName != ''
        name: has-node
  - name: enrichment-bindings.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods/binding
        - bindings
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/enrichment
          operator: In
          values:
          - enabled
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
  - name: audit-enrichment-variables.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/enrichment
          operator: In
          values:
          - enabled
        - key: berth.dev/mode
          operator: In
          values:
          - audit
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
    matchConditions:
      - expression: has(object.metadata.labels) && ('enrichment.zncdata.dev/enable' in object.metadata.labels
          && object.metadata.labels['enrichment.zncdata.dev/enable'] == 'true' || 'enrichment.kubedoop.dev/enable'
          in object.metadata.labels && object.metadata.labels['enrichment.kubedoop.dev/enable']
          == 'true') && (has(object.spec.containers) && object.spec.containers.exists(container,
          has(container.env) && container.env.exists(variable, has(variable.valueFrom) &&
          has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath)
          && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"]))
          || has(object.spec.initContainers) && object.spec.initContainers.exists(container,
          has(container.env) && container.env.exists(variable, has(variable.valueFrom) &&
          has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath)
          && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"])))
        name: reads-into-variable
---
# Source: berth/templates/webhook-configuration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: registration
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/sync-wave: "100"
    berth.dev/certs-source: selfManaged
    berth.dev/config-map: berth/berth
    berth.dev/secret-paths: "true"
webhooks:
  - name: volume-topology.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: Never
    clientConfig:
      service:
        name: berth
        namespace: "berth"
        port: 443
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: berth.dev/volume-topology
          operator: In
          values:
          - enabled
          - override-spread
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
    objectSelector:
      matchExpressions:
        - key: berth.dev/exclude
          operator: NotIn
          values:
          - "true"
        - key: berth.dev/volume-topology
          operator: NotIn
          values:
          - disabled
    matchConditions:
      - expression: has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim)
          || has(volume.ephemeral)) || has(object.metadata.annotations) && 'berth.dev/pinned-terms'
          in object.metadata.annotations
        name: has-claim
---
# Source: berth/templates/flow-schema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth
  namespace: berth
spec:
  matchingPrecedence: 850
  priorityLevelConfiguration: { name: berth }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: berth, namespace: "berth" }
      resourceRules:
        - { verbs: [get], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }
---
# Source: berth/templates/lease.yaml
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: berth
  namespace: "berth"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
---
# Source: berth/templates/flow-schema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  labels:
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth
  namespace: berth
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 75
    limitResponse:
      type: Queue
      queuing: { queues: 1, handSize: 1, queueLengthLimit: 1000 }
---
# Source: berth/templates/slice-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-slice-guard
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: slice-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubeslice.io/slice
          operator: Exists
        - key: berth.dev/mode
          operator: NotIn
          values:
          - audit
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
          - kubeslice-system
          - spire
          - berth
  validations:
  - expression: '!(object.metadata.?annotations[?''ns.networkservicemesh.io''].orValue('''').startsWith(''vl3-service-'')
      && object.metadata.?annotations[?''ns.networkservicemesh.io''].orValue('''') !=
      ''vl3-service-'' + variables.slice || object.metadata.?annotations[?''networkservicemesh.io''].orValue('''')
      != ''kernel://vl3-service-'' + variables.slice + ''/nsm0'' && object.metadata.?annotations[?''networkservicemesh.io''].orValue('''').findAll(r''(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*'').exists(start,
      !start.endsWith(''://vl3-service-'' + variables.slice)))'
    messageExpression: '''This pod asks for the network of a slice other than '' + variables.slice
      + '', which the kubeslice.io/slice label of namespace '' + request.namespace +
      '' names. Berth corrects that while it is running: see berth check. Or take the
      other slice out of the annotations networkservicemesh.io and ns.networkservicemesh.io,
      in the pod or its template.'''
    reason: Forbidden
  - expression: object.spec.containers.all(container, !has(container.env) || !container.env.exists(variable,
      variable.name == 'NSM_NETWORK_SERVICES' && variable.?value.orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start,
      !start.endsWith('://vl3-service-' + variables.slice)))) && object.spec.?initContainers.orValue([]).all(container,
      !has(container.env) || !container.env.exists(variable, variable.name == 'NSM_NETWORK_SERVICES'
      && variable.?value.orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start,
      !start.endsWith('://vl3-service-' + variables.slice))))
    messageExpression: '''A container of this pod, by its variable NSM_NETWORK_SERVICES,
      asks for the network of a slice other than '' + variables.slice + '', which the
      kubeslice.io/slice label of namespace '' + request.namespace + '' names. Remove
      the containers that the mesh added to the pod that this one was copied from.'''
    reason: Forbidden
  variables:
  - expression: namespaceObject.metadata.labels['kubeslice.io/slice']
    name: slice
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-events
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - { apiGroups: [""], apiVersions: ['*'], resources: ["events"], operations: ["CREATE","UPDATE"] }
  matchConditions:
    - name: written-by-berth
      expression: "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && authorizer.group('berth.dev').resource('writeguards').check('obey').allowed() && !authorizer.group('berth.dev').resource('writeguards').check('bypass').allowed()"
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    - reason: Forbidden
      message: "Berth may write only its own Events"
      expression: "[object, oldObject].all(event, event == null || event.?source.?component.orValue('') == 'berth' && event.?reportingComponent.orValue('') == 'berth')"
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-leases
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: ["berth"] }
    resourceRules:
      - { apiGroups: ["coordination.k8s.io"], apiVersions: ['*'], resources: ["leases"], operations: ["UPDATE","CREATE"] }
  matchConditions:
    - name: written-by-berth
      expression: "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && authorizer.group('berth.dev').resource('writeguards').check('obey').allowed() && !authorizer.group('berth.dev').resource('writeguards').check('bypass').allowed()"
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    - reason: Forbidden
      message: "Berth may create only its own Lease"
      expression: "request.operation != 'CREATE' || authorizer.group('coordination.k8s.io').resource('leases') .namespace(request.namespace).name(object.metadata.name).check('patch').allowed()"
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-mutatingwebhookconfigurations
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - { apiGroups: ["admissionregistration.k8s.io"], apiVersions: ['*'], resources: ["mutatingwebhookconfigurations"], operations: ["UPDATE"] }
  matchConditions:
    - name: written-by-berth
      expression: "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && authorizer.group('berth.dev').resource('writeguards').check('obey').allowed() && !authorizer.group('berth.dev').resource('writeguards').check('bypass').allowed()"
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    - reason: Forbidden
      message: Berth may change only its own annotations, and no label
      expression: >-
        variables.after.?labels == variables.before.?labels &&
        [variables.before, variables.after].all(metadata, metadata.?annotations.orValue({}).all(key,
        key in [] ||
        variables.after.?annotations[?key] == variables.before.?annotations[?key]))
    - reason: Forbidden
      message: "Berth may change only caBundle and the Service's path in a webhook configuration"
      expression: "object.?webhooks.orValue([]).map(entry, entry.name) == oldObject.?webhooks.orValue([]).map(entry, entry.name) && object.?webhooks.orValue([]).all(entry, oldObject.webhooks.exists(old, entry.name == old.name && entry.?rules == old.?rules && entry.?namespaceSelector == old.?namespaceSelector && entry.?objectSelector == old.?objectSelector && entry.?matchConditions == old.?matchConditions && entry.?failurePolicy == old.?failurePolicy && entry.?matchPolicy == old.?matchPolicy && entry.?sideEffects == old.?sideEffects && entry.?timeoutSeconds == old.?timeoutSeconds && entry.?reinvocationPolicy == old.?reinvocationPolicy && entry.?admissionReviewVersions == old.?admissionReviewVersions && entry.?clientConfig.?url == old.?clientConfig.?url && entry.?clientConfig.?service.?name == old.?clientConfig.?service.?name && entry.?clientConfig.?service.?namespace == old.?clientConfig.?service.?namespace && entry.?clientConfig.?service.?port == old.?clientConfig.?service.?port))"
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - { apiGroups: [""], apiVersions: ['*'], resources: ["pods"], operations: ["UPDATE"] }
  matchConditions:
    - name: written-by-berth
      expression: "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && authorizer.group('berth.dev').resource('writeguards').check('obey').allowed() && !authorizer.group('berth.dev').resource('writeguards').check('bypass').allowed()"
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    - reason: Forbidden
      message: Berth may change only its own annotations, and no label
      expression: >-
        variables.after.?labels == variables.before.?labels &&
        [variables.before, variables.after].all(metadata, metadata.?annotations.orValue({}).all(key,
        key in ["enrichment.zncdata.dev/node-address","enrichment.kubedoop.dev/node-address","berth.dev/enrichment-changes","topology.kubernetes.io/zone","topology.kubernetes.io/region"] ||
        variables.after.?annotations[?key] == variables.before.?annotations[?key]))
    - reason: Forbidden
      message: "Berth may change only its own annotations on a pod"
      expression: "object.spec == oldObject.spec"
    - reason: Forbidden
      message: "Berth may not change a pod in one of its excludeNamespaces"
      expression: "!(request.namespace in [\"kube-system\",\"kubeslice-system\",\"spire\"])"
    - reason: Forbidden
      message: "Berth may not change who has applied a pod's spec and labels"
      expression: "[[object, oldObject], [oldObject, object]].all(pair, pair[0].metadata.?managedFields.orValue([]).all(entry, entry.operation != 'Apply' || !entry.?fieldsV1[?'f:spec'].hasValue() && !entry.?fieldsV1[?'f:metadata'][?'f:labels'].hasValue() || pair[1].metadata.?managedFields.orValue([]).exists(other, other.operation == 'Apply' && other.manager == entry.manager && other.?fieldsV1[?'f:spec'] == entry.?fieldsV1[?'f:spec'] && other.?fieldsV1[?'f:metadata'][?'f:labels'] == entry.?fieldsV1[?'f:metadata'][?'f:labels'])))"
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-secrets
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: ["berth"] }
    resourceRules:
      - { apiGroups: [""], apiVersions: ['*'], resources: ["secrets"], operations: ["UPDATE"] }
  matchConditions:
    - name: written-by-berth
      expression: "request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*berth') && authorizer.group('berth.dev').resource('writeguards').check('obey').allowed() && !authorizer.group('berth.dev').resource('writeguards').check('bypass').allowed()"
  variables:
    - { name: before, expression: 'oldObject == null ? dyn({}) : dyn(oldObject.metadata)' }
    - { name: after, expression: 'object == null ? variables.before : dyn(object.metadata)' }
  validations:
    - reason: Forbidden
      message: Berth may not change an object's finalizers, owners or generateName
      expression: "['finalizers', 'ownerReferences', 'generateName'].all(field, variables.after[?field] == variables.before[?field])"
    - reason: Forbidden
      message: Berth may change only its own annotations, and no label
      expression: >-
        variables.after.?labels == variables.before.?labels &&
        [variables.before, variables.after].all(metadata, metadata.?annotations.orValue({}).all(key,
        key in ["berth.dev/rotate-ca"] ||
        variables.after.?annotations[?key] == variables.before.?annotations[?key]))
    - reason: Forbidden
      message: "Berth may change only the data of its Secret"
      expression: "object.?immutable == oldObject.?immutable"
---
# Source: berth/templates/slice-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-slice-guard
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: slice-guard
spec:
  policyName: berth-slice-guard
  validationActions: [Deny]
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-events
spec:
  policyName: berth-events
  validationActions: [Deny]
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-leases
spec:
  policyName: berth-leases
  validationActions: [Deny]
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-mutatingwebhookconfigurations
spec:
  policyName: berth-mutatingwebhookconfigurations
  validationActions: [Deny]
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-pods
spec:
  policyName: berth-pods
  validationActions: [Deny]
---
# Source: berth/templates/write-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: write-guard
    app.kubernetes.io/instance: berth
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.3.0
  name: berth-secrets
spec:
  policyName: berth-secrets
  validationActions: [Deny]

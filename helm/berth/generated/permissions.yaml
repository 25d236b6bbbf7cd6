# Written by `npm run generate` from src/installation/permissions.ts.
marker:
  resource:
    group: berth.dev
    version: v1
    kind: WriteGuard
    plural: writeguards
    namespaced: false
  verb: obey
  oppositeVerb: bypass
writeOperations:
  create: CREATE
  patch: UPDATE
  update: UPDATE
  delete: DELETE
defaults:
  certs.secretName: []
  certs.source:
    - files
  certs.webhookName: []
  certs.lateWebhookName: []
  certs.serviceName: []
  leaderElection.leaseName:
    - berth
  events.enabled:
    - true
  slice.enabled:
    - true
  enrichment.enabled:
    - true
  volumeTopology.enabled:
    - true
  loadAware.enabled:
    - false
  drift.enabled:
    - false
  enrichment.nodeLabels:
    - topology.kubernetes.io/zone
    - topology.kubernetes.io/region
  enrichment.controller:
    - true
  enrichment.mode:
    - enforce
  selection.enabled:
    - false
  selection.pools.scaleTarget: []
  selection.nodeGroupLabels: []
  nodeMetric.enabled:
    - false
  nodeMetric.configMap.name:
    - slo-controller-config
  nodeMetric.reporter:
    - true
  dns.enabled:
    - false
  dns.gatewayRoutes:
    - false
  dns.provider:
    - ""
permissions:
  - account: both
    verbs:
      - get
      - list
      - watch
    neededBy: namespaces
    resources:
      - group: ""
        plurals:
          - namespaces
  - account: webhook
    verbs:
      - get
      - list
      - watch
      - patch
    inOwnNamespace: true
    names:
      - setting: certs.secretName
    annotations:
      - berth.dev/rotate-ca
    when:
      - settings:
          - certs.source
        is: secret
    neededBy: certs
    resources:
      - group: ""
        plurals:
          - secrets
  - account: webhook
    verbs:
      - get
      - list
      - watch
      - patch
    names:
      - setting: certs.webhookName
      - setting: certs.lateWebhookName
    annotations: []
    neededBy: certs
    resources:
      - group: admissionregistration.k8s.io
        plurals:
          - mutatingwebhookconfigurations
  - account: webhook
    verbs:
      - get
      - list
      - watch
    inOwnNamespace: true
    names:
      - setting: certs.serviceName
    neededBy: certs
    resources:
      - group: apps
        plurals:
          - deployments
  - account: controllers
    verbs:
      - get
      - patch
    inOwnNamespace: true
    names:
      - setting: leaderElection.leaseName
    neededBy: leader election
    resources:
      - group: coordination.k8s.io
        plurals:
          - leases
  - account: controllers
    verbs:
      - create
    inOwnNamespace: true
    neededBy: leader election
    resources:
      - group: coordination.k8s.io
        plurals:
          - leases
  - account: webhook
    verbs:
      - create
      - patch
    when:
      - settings:
          - events.enabled
        is: true
      - settings:
          - slice.enabled
          - enrichment.enabled
          - volumeTopology.enabled
          - loadAware.enabled
        is: true
    neededBy: events
    resources:
      - group: ""
        plurals:
          - events
  - account: webhook
    verbs:
      - get
    when:
      - settings:
          - events.enabled
        is: true
      - settings:
          - slice.enabled
          - enrichment.enabled
          - volumeTopology.enabled
          - loadAware.enabled
        is: true
    neededBy: events
    resources:
      - group: apps
        plurals:
          - deployments
          - statefulsets
          - daemonsets
          - replicasets
  - account: controllers
    verbs:
      - list
    when:
      - settings:
          - drift.enabled
        is: true
    neededBy: drift gauge
    resources:
      - group: ""
        plurals:
          - pods
      - group: admissionregistration.k8s.io
        plurals:
          - mutatingwebhookconfigurations
  - account: controllers
    verbs:
      - get
    names:
      - setting: certs.webhookName
      - setting: certs.lateWebhookName
    when:
      - settings:
          - drift.enabled
        is: true
    neededBy: drift gauge
    resources:
      - group: admissionregistration.k8s.io
        plurals:
          - mutatingwebhookconfigurations
  - account: both
    verbs:
      - get
      - list
      - watch
    neededBy: slice
    when:
      - settings:
          - slice.enabled
        is: true
    resources:
      - group: networking.kubeslice.io
        plurals:
          - slices
  - account: both
    verbs:
      - get
    neededBy: slice
    when:
      - settings:
          - slice.enabled
        is: true
    resources:
      - group: apps
        plurals:
          - replicasets
          - statefulsets
          - daemonsets
      - group: batch
        plurals:
          - jobs
  - account: both
    verbs:
      - get
    subresource: scale
    neededBy: slice
    when:
      - settings:
          - slice.enabled
        is: true
    resources:
      - group: "*"
        plurals:
          - "*"
  - account: webhook
    verbs:
      - get
      - list
      - watch
    names:
      - nsm-mutating-webhook-configuration
    neededBy: slice
    when:
      - settings:
          - slice.enabled
        is: true
    resources:
      - group: admissionregistration.k8s.io
        plurals:
          - mutatingwebhookconfigurations
  - account: both
    verbs:
      - get
      - list
      - watch
    neededBy: enrichment
    when:
      - settings:
          - enrichment.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - nodes
          - pods
  - account: controllers
    verbs:
      - patch
    annotations:
      - enrichment.zncdata.dev/node-address
      - enrichment.kubedoop.dev/node-address
      - berth.dev/enrichment-changes
      - setting: enrichment.nodeLabels
    when:
      - settings:
          - enrichment.enabled
        is: true
      - settings:
          - enrichment.controller
        is: true
      - settings:
          - enrichment.mode
        is: enforce
    neededBy: enrichment
    resources:
      - group: ""
        plurals:
          - pods
  - account: controllers
    verbs:
      - create
      - patch
    when:
      - settings:
          - enrichment.enabled
        is: true
      - settings:
          - enrichment.controller
        is: true
      - settings:
          - enrichment.mode
        is: enforce
    neededBy: enrichment
    resources:
      - group: ""
        plurals:
          - events
  - account: both
    verbs:
      - get
      - list
      - watch
    neededBy: volume-topology
    when:
      - settings:
          - volumeTopology.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - persistentvolumeclaims
          - persistentvolumes
      - group: storage.k8s.io
        plurals:
          - storageclasses
  - account: both
    verbs:
      - get
      - list
      - watch
    neededBy: load-aware
    when:
      - settings:
          - loadAware.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - nodes
      - group: slo.koordinator.sh
        plurals:
          - nodemetrics
  - account: controllers
    verbs:
      - get
      - list
      - watch
    neededBy: selection
    when:
      - settings:
          - selection.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - pods
          - persistentvolumeclaims
          - persistentvolumes
          - nodes
      - group: karpenter.sh
        plurals:
          - nodepools
          - provisioners
      - group: storage.k8s.io
        plurals:
          - storageclasses
  - account: controllers
    verbs:
      - patch
    annotations:
      - berth.dev/node-pool
    neededBy: selection
    when:
      - settings:
          - selection.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - pods
  - account: controllers
    verbs:
      - get
    neededBy: selection
    when:
      - settings:
          - selection.enabled
        is: true
    objects:
      setting: selection.pools.scaleTarget
  - account: controllers
    verbs:
      - get
      - patch
    subresource: scale
    neededBy: selection
    when:
      - settings:
          - selection.enabled
        is: true
    objects:
      setting: selection.pools.scaleTarget
  - account: controllers
    verbs:
      - get
      - list
      - watch
    when:
      - settings:
          - selection.enabled
        is: true
      - settings:
          - selection.nodeGroupLabels
          - selection.pools.scaleTarget
    neededBy: selection
    resources:
      - group: apps
        plurals:
          - daemonsets
  - account: controllers
    verbs:
      - get
      - list
      - watch
    when:
      - settings:
          - selection.enabled
        is: true
      - settings:
          - selection.pools.scaleTarget
    neededBy: selection
    resources:
      - group: autoscaling
        plurals:
          - horizontalpodautoscalers
  - account: controllers
    verbs:
      - create
      - patch
    neededBy: selection
    when:
      - settings:
          - selection.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - events
  - account: controllers
    verbs:
      - get
      - list
      - watch
    neededBy: node-metric
    when:
      - settings:
          - nodeMetric.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - nodes
      - group: slo.koordinator.sh
        plurals:
          - nodemetrics
  - account: controllers
    verbs:
      - create
      - patch
      - delete
    neededBy: node-metric
    when:
      - settings:
          - nodeMetric.enabled
        is: true
    resources:
      - group: slo.koordinator.sh
        plurals:
          - nodemetrics
  - account: controllers
    verbs:
      - get
      - list
      - watch
    names:
      - setting: nodeMetric.configMap.name
    neededBy: node-metric
    when:
      - settings:
          - nodeMetric.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - configmaps
  - account: controllers
    verbs:
      - patch
    subresource: status
    when:
      - settings:
          - nodeMetric.enabled
        is: true
      - settings:
          - nodeMetric.reporter
        is: true
    neededBy: node-metric
    resources:
      - group: slo.koordinator.sh
        plurals:
          - nodemetrics
  - account: controllers
    verbs:
      - list
    when:
      - settings:
          - nodeMetric.enabled
        is: true
      - settings:
          - nodeMetric.reporter
        is: true
    neededBy: node-metric
    resources:
      - group: metrics.k8s.io
        plurals:
          - nodes
  - account: controllers
    verbs:
      - create
      - patch
    neededBy: node-metric
    when:
      - settings:
          - nodeMetric.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - events
  - account: controllers
    verbs:
      - get
      - list
      - watch
    neededBy: dns
    when:
      - settings:
          - dns.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - nodes
          - services
          - pods
      - group: discovery.k8s.io
        plurals:
          - endpointslices
      - group: networking.k8s.io
        plurals:
          - ingresses
  - account: controllers
    verbs:
      - get
      - list
      - watch
    when:
      - settings:
          - dns.enabled
        is: true
      - settings:
          - dns.gatewayRoutes
        is: true
    neededBy: dns
    resources:
      - group: gateway.networking.k8s.io
        plurals:
          - gateways
          - httproutes
          - grpcroutes
          - tlsroutes
  - account: controllers
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    inOwnNamespace: true
    when:
      - settings:
          - dns.enabled
        is: true
      - settings:
          - dns.provider
        is: dnsendpoint
    neededBy: dns
    resources:
      - group: externaldns.k8s.io
        plurals:
          - dnsendpoints
  - account: controllers
    verbs:
      - create
      - patch
    neededBy: dns
    when:
      - settings:
          - dns.enabled
        is: true
    resources:
      - group: ""
        plurals:
          - events

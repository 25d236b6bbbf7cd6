# Written by `npm run generate` from each feature's rule.ts.
hooks:
  - name: slice
    configKey: slice
    enabledByDefault: true
    failsOpen: false
    rbac:
      - apiGroups:
          - networking.kubeslice.io
        resources:
          - slices
        verbs:
          - get
          - list
          - watch
    entries:
      - name: slice-pods.berth.dev
        valuesKey: slicePods
        defaults:
          failurePolicy: Fail
          timeoutSeconds: 10
        route: /mutate/slice
        rules:
          - apiGroups:
              - ""
            apiVersions:
              - v1
            resources:
              - pods
            operations:
              - CREATE
            scope: Namespaced
        namespaceSelector:
          - key: kubeslice.io/slice
            operator: Exists
        objectSelector:
          - key: berth.dev/exclude
            operator: NotIn
            values:
              - "true"
          - key: kubeslice.io/exclude
            operator: NotIn
            values:
              - "true"
        matchConditions: []
      - name: slice-workloads.berth.dev
        valuesKey: sliceWorkloads
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 5
        route: /mutate/slice
        rules:
          - apiGroups:
              - apps
            apiVersions:
              - v1
            resources:
              - deployments
              - statefulsets
              - daemonsets
            operations:
              - CREATE
              - UPDATE
            scope: Namespaced
        namespaceSelector:
          - key: kubeslice.io/slice
            operator: Exists
        objectSelector: []
        matchConditions: []
  - name: enrichment
    configKey: enrichment
    enabledByDefault: true
    failsOpen: true
    rbac:
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
          - watch
    entries:
      - name: enrichment-pods.berth.dev
        valuesKey: enrichmentPods
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 5
        route: /mutate/enrichment
        rules:
          - apiGroups:
              - ""
            apiVersions:
              - v1
            resources:
              - pods
            operations:
              - CREATE
            scope: Namespaced
        namespaceSelector:
          - key: berth.dev/enrichment
            operator: In
            values:
              - enabled
        objectSelector:
          - key: berth.dev/exclude
            operator: NotIn
            values:
              - "true"
        matchConditions:
          - name: has-node
            expression: has(object.spec.nodeName) && object.spec.nodeName != ''
          - name: has-enable-label
            expression: has(object.metadata.labels) && ['enrichment.zncdata.dev/enable', 'enrichment.kubedoop.dev/enable'].exists(key, key in object.metadata.labels && object.metadata.labels[key] == 'true')
      - name: enrichment-bindings.berth.dev
        valuesKey: enrichmentBindings
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 3
        route: /mutate/enrichment
        rules:
          - apiGroups:
              - ""
            apiVersions:
              - v1
            resources:
              - pods/binding
              - bindings
            operations:
              - CREATE
            scope: Namespaced
        namespaceSelector:
          - key: berth.dev/enrichment
            operator: In
            values:
              - enabled
        objectSelector: []
        matchConditions: []
  - name: volume-topology
    configKey: volumeTopology
    enabledByDefault: true
    failsOpen: true
    rbac:
      - apiGroups:
          - ""
        resources:
          - persistentvolumeclaims
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - ""
        resources:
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
    entries:
      - name: volume-topology.berth.dev
        valuesKey: volumeTopology
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 5
        route: /mutate/volume-topology
        rules:
          - apiGroups:
              - ""
            apiVersions:
              - v1
            resources:
              - pods
            operations:
              - CREATE
            scope: Namespaced
        namespaceSelector:
          - key: berth.dev/volume-topology
            operator: In
            values:
              - enabled
              - override-spread
        objectSelector:
          - key: berth.dev/exclude
            operator: NotIn
            values:
              - "true"
          - key: berth.dev/volume-topology
            operator: NotIn
            values:
              - disabled
        matchConditions:
          - name: has-claim
            expression: has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral))
  - name: load-aware
    configKey: loadAware
    enabledByDefault: false
    failsOpen: true
    rbac:
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - slo.koordinator.sh
        resources:
          - nodemetrics
        verbs:
          - get
          - list
          - watch
    entries:
      - name: load-aware.berth.dev
        valuesKey: loadAware
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 2
        route: /mutate/load-aware
        rules:
          - apiGroups:
              - ""
            apiVersions:
              - v1
            resources:
              - pods
            operations:
              - CREATE
            scope: Namespaced
        namespaceSelector:
          - key: berth.dev/load-aware
            operator: In
            values:
              - enabled
        objectSelector:
          - key: berth.dev/exclude
            operator: NotIn
            values:
              - "true"
        matchConditions: []

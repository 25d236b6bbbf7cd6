# Written by `npm run generate` from each feature's rule.ts.
auditTwin:
  prefix: audit-
  audited:
    key: berth.dev/mode
    operator: In
    values:
      - audit
  enforced:
    key: berth.dev/mode
    operator: NotIn
    values:
      - audit
maxValueEntries: 32
hooks:
  - name: slice
    configKey: slice
    enabledByDefault: true
    failsOpen: false
    late: false
    entries:
      - name: slice-labelled-pods.berth.dev
        valuesKey: sliceCorrections
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 3
        withPolicy: false
        narrowedBy: slicePods
        forEachValueOf: kubeslice.io/slice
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
          - key: kubeslice.io/slice
            operator: Exists
        matchConditions: []
      - name: slice-pods.berth.dev
        valuesKey: slicePods
        defaults:
          failurePolicy: Fail
          timeoutSeconds: 10
        withPolicy: false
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
        matchConditions:
          - name: not-injected
            expression: "!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\\t\\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && !object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('')))))"
      - name: slice-pods.berth.dev
        valuesKey: slicePods
        defaults:
          failurePolicy: Fail
          timeoutSeconds: 10
        withPolicy: true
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
        matchConditions:
          - name: not-injected
            expression: "!((has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) || object.metadata.?labels[?'berth.dev/slice-policy'].orValue('') == object.metadata.?labels[?'kubeslice.io/slice'].orValue('')) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\\t\\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && !object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('')))))"
      - name: slice-policy-pods.berth.dev
        valuesKey: slicePolicyPods
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 3
        withPolicy: true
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
          - key: berth.dev/slice-policy
            operator: Exists
        matchConditions:
          - name: unchecked
            expression: object.metadata.?annotations[?'berth.dev/controller-labels'].hasValue()
      - name: slice-excluded-pods.berth.dev
        valuesKey: sliceCorrections
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 3
        narrowedBy: slicePods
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
          - key: kubeslice.io/exclude
            operator: In
            values:
              - "true"
        matchConditions:
          - name: asks-for-slice
            expression: object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-') || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*')) > 0
      - name: slice-berth-excluded-pods.berth.dev
        valuesKey: sliceCorrections
        defaults:
          failurePolicy: Ignore
          timeoutSeconds: 3
        narrowedBy: slicePods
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
            operator: In
            values:
              - "true"
        matchConditions:
          - name: asks-for-slice
            expression: object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-') || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*')) > 0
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
    late: false
    entries:
      - name: enrichment-variables.berth.dev
        valuesKey: enrichmentVariables
        defaults:
          failurePolicy: Fail
          timeoutSeconds: 10
        exception: true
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
          - name: reads-into-variable
            expression: has(object.metadata.labels) && ('enrichment.zncdata.dev/enable' in object.metadata.labels && object.metadata.labels['enrichment.zncdata.dev/enable'] == 'true' || 'enrichment.kubedoop.dev/enable' in object.metadata.labels && object.metadata.labels['enrichment.kubedoop.dev/enable'] == 'true') && (has(object.spec.containers) && object.spec.containers.exists(container, has(container.env) && container.env.exists(variable, has(variable.valueFrom) && has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath) && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"])) || has(object.spec.initContainers) && object.spec.initContainers.exists(container, has(container.env) && container.env.exists(variable, has(variable.valueFrom) && has(variable.valueFrom.fieldRef) && has(variable.valueFrom.fieldRef.fieldPath) && variable.valueFrom.fieldRef.fieldPath in ["metadata.annotations['enrichment.zncdata.dev/node-address']","metadata.annotations['enrichment.kubedoop.dev/node-address']","metadata.annotations['topology.kubernetes.io/zone']","metadata.annotations['topology.kubernetes.io/region']"])))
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
          - key: enrichment.zncdata.dev/enable
            operator: In
            values:
              - "true"
        matchConditions:
          - name: has-node
            expression: has(object.spec.nodeName) && object.spec.nodeName != ''
      - name: enrichment-kubedoop-pods.berth.dev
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
          - key: enrichment.kubedoop.dev/enable
            operator: In
            values:
              - "true"
          - key: enrichment.zncdata.dev/enable
            operator: NotIn
            values:
              - "true"
        matchConditions:
          - name: has-node
            expression: has(object.spec.nodeName) && object.spec.nodeName != ''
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
    late: true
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
            expression: has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral)) || has(object.metadata.annotations) && 'berth.dev/pinned-terms' in object.metadata.annotations
  - name: load-aware
    configKey: loadAware
    enabledByDefault: false
    failsOpen: true
    late: true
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
jointEntry:
  name: late-features.berth.dev
  route: /mutate/late-features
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
    - key: berth.dev/load-aware
      operator: In
      values:
        - enabled
  objectSelector:
    - key: berth.dev/exclude
      operator: NotIn
      values:
        - "true"

# Written by `npm run generate` from src/features/slice/policy.ts.
entry: slice-pods.berth.dev
sliceVariable:
  name: slice
  expression: namespaceObject.metadata.labels['kubeslice.io/slice']
policies:
  - suffix: ""
    configured: membership
    matchConditions:
      - name: not-injected
        expression: "!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\\t\\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').all(url, (url.trim().find('^[a-z]+://vl3-service-[^/?@]*') == '' || url.trim().find('^[a-z]+://vl3-service-[^/?@]*').endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue(''))))))"
      - name: not-mirror-pod
        expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
    variables:
      - name: ours
        expression: "'kernel://vl3-service-' + variables.slice + '/nsm0'"
      - name: list
        expression: object.metadata.?annotations[?'networkservicemesh.io'].orValue('')
      - name: urls
        expression: variables.list.split(',').map(url, url.trim()).filter(url, url != '')
      - name: kept
        expression: variables.urls.filter(url, (url.find('^[a-z]+://vl3-service-[^/?@]*') == '' || url.find('^[a-z]+://vl3-service-[^/?@]*').endsWith('://vl3-service-' + variables.slice)))
      - name: networks
        expression: "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')"
      - name: conflicts
        expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && (object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('app') != 'app' || object.metadata.?labels[?'kubeslice.io/slice'].orValue(variables.slice) != variables.slice)
      - name: inject
        expression: variables.configured && !variables.conflicts && size(variables.list) <= 4096 && variables.list.matches(r'^[ -~\t\n]*$')
    patch: "variables.inject ? (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/annotations/kubeslice.io~1status', value: 'injected'}, JSONPatch{op: 'add', path: '/metadata/annotations/ns.networkservicemesh.io', value: 'vl3-service-' + variables.slice}, JSONPatch{op: 'add', path: '/metadata/annotations/networkservicemesh.io', value: variables.networks}] + (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1pod-type', value: 'app'}, JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1slice', value: variables.slice}, JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.slice}] : object.metadata.?labels[?'berth.dev/slice-policy'].orValue(variables.slice) == variables.slice ? [] : [JSONPatch{op: 'remove', path: '/metadata/labels/berth.dev~1slice-policy'}]"
  - suffix: -kubeslice
    paramKind:
      apiVersion: networking.kubeslice.io/v1beta1
      kind: Slice
    paramRef:
      namespace: kubeslice-system
      selector: {}
      parameterNotFoundAction: Allow
    configured: slice
    matchConditions:
      - name: lists-namespace
        expression: request.namespace in params.?status.?sliceConfig.?namespaceIsolationProfile.?applicationNamespaces.orValue([]) && params.?status.?sliceConfig.?sliceOverlayNetworkDeploymentMode.orValue('') in ['', 'single-network']
      - name: not-injected
        expression: "!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\\t\\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').all(url, (url.trim().find('^[a-z]+://vl3-service-[^/?@]*') == '' || url.trim().find('^[a-z]+://vl3-service-[^/?@]*').endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue(''))))))"
      - name: not-mirror-pod
        expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
    variables:
      - name: ours
        expression: "'kernel://vl3-service-' + variables.slice + '/nsm0'"
      - name: list
        expression: object.metadata.?annotations[?'networkservicemesh.io'].orValue('')
      - name: urls
        expression: variables.list.split(',').map(url, url.trim()).filter(url, url != '')
      - name: kept
        expression: variables.urls.filter(url, (url.find('^[a-z]+://vl3-service-[^/?@]*') == '' || url.find('^[a-z]+://vl3-service-[^/?@]*').endsWith('://vl3-service-' + variables.slice)))
      - name: networks
        expression: "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')"
      - name: conflicts
        expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && (object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('app') != 'app' || object.metadata.?labels[?'kubeslice.io/slice'].orValue(variables.slice) != variables.slice)
      - name: inject
        expression: params.metadata.name == variables.slice && !variables.configured && !variables.conflicts && size(variables.list) <= 4096 && variables.list.matches(r'^[ -~\t\n]*$')
    patch: "variables.inject ? (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/annotations/kubeslice.io~1status', value: 'injected'}, JSONPatch{op: 'add', path: '/metadata/annotations/ns.networkservicemesh.io', value: 'vl3-service-' + variables.slice}, JSONPatch{op: 'add', path: '/metadata/annotations/networkservicemesh.io', value: variables.networks}] + (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1pod-type', value: 'app'}, JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1slice', value: variables.slice}, JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.slice}] : []"

# Written by `npm run generate` from src/features/slice/cel.
entry: slice-pods.berth.dev
guard:
  variables:
    - name: slice
      expression: namespaceObject.metadata.labels['kubeslice.io/slice']
  validations:
    - expression: "!(object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-') && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') != 'vl3-service-' + variables.slice || object.metadata.?annotations[?'networkservicemesh.io'].orValue('') != 'kernel://vl3-service-' + variables.slice + '/nsm0' && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))"
      reason: Forbidden
      messageExpression: "'This pod asks for the network of a slice other than ' + variables.slice + ', which the kubeslice.io/slice label of namespace ' + request.namespace + ' names. Berth corrects that while it is running: see berth check. Or take the other slice out of the annotations networkservicemesh.io and ns.networkservicemesh.io, in the pod or its template.'"
    - expression: object.spec.containers.all(container, !has(container.env) || !container.env.exists(variable, variable.name == 'NSM_NETWORK_SERVICES' && variable.?value.orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))) && object.spec.?initContainers.orValue([]).all(container, !has(container.env) || !container.env.exists(variable, variable.name == 'NSM_NETWORK_SERVICES' && variable.?value.orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice))))
      reason: Forbidden
      messageExpression: "'A container of this pod, by its variable NSM_NETWORK_SERVICES, asks for the network of a slice other than ' + variables.slice + ', which the kubeslice.io/slice label of namespace ' + request.namespace + ' names. Remove the containers that the mesh added to the pod that this one was copied from.'"
sliceVariable:
  name: slice
  expression: namespaceObject.metadata.labels['kubeslice.io/slice']
policies:
  - suffix: ""
    operation: CREATE
    configured: membership
    matchConditions:
      - name: not-mirror-pod
        expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
    variables:
      - name: done
        expression: object.metadata.?labels[?'kubeslice.io/slice'].orValue('') == variables.slice && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\t\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && !object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue(''))))
      - name: controlled
        expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false))
      - name: asksForOther
        expression: (object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-') && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') != 'vl3-service-' + variables.slice || object.metadata.?annotations[?'networkservicemesh.io'].orValue('') != 'kernel://vl3-service-' + variables.slice + '/nsm0' && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))
      - name: ours
        expression: "'kernel://vl3-service-' + variables.slice + '/nsm0'"
      - name: list
        expression: object.metadata.?annotations[?'networkservicemesh.io'].orValue('')
      - name: urls
        expression: variables.list.split(',').map(url, url.trim()).filter(url, url != '')
      - name: kept
        expression: variables.urls.filter(url, !url.findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))
      - name: networks
        expression: "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')"
      - name: ownLabels
        expression: "[\"kubeslice.io/pod-type\",\"kubeslice.io/slice\",\"berth.dev/slice-policy\"].filter(key, object.metadata.?labels[?key].hasValue()).map(key, key + '=' + object.metadata.labels[key]).join(',')"
      - name: conflicts
        expression: variables.controlled && (object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('app') != 'app' || object.metadata.?labels[?'kubeslice.io/slice'].orValue(variables.slice) != variables.slice && !(variables.asksForOther && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false) && owner.?kind.orValue('') in ["ReplicaSet","StatefulSet","DaemonSet","Job"])))
      - name: inject
        expression: "!variables.done && variables.configured && !variables.conflicts && size(variables.list) <= 4096 && variables.list.matches(r'^[ -~\\t\\n]*$')"
    patch: "variables.inject ? (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/annotations/kubeslice.io~1status', value: 'injected'}] + [JSONPatch{op: 'add', path: '/metadata/annotations/ns.networkservicemesh.io', value: 'vl3-service-' + variables.slice}] + [JSONPatch{op: 'add', path: '/metadata/annotations/networkservicemesh.io', value: variables.networks}] + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1pod-type', value: 'app'}] + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1slice', value: variables.slice}] + (variables.controlled ? [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: object.metadata.?labels[?'berth.dev/slice-policy'].orValue(variables.slice)}] + [JSONPatch{op: 'add', path: '/metadata/annotations/berth.dev~1controller-labels', value: variables.ownLabels}] : [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.slice}]) : !variables.done && variables.controlled && variables.asksForOther ? (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) + (variables.controlled ? [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: object.metadata.?labels[?'berth.dev/slice-policy'].orValue(variables.slice)}] + [JSONPatch{op: 'add', path: '/metadata/annotations/berth.dev~1controller-labels', value: variables.ownLabels}] : [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.slice}]) : variables.controlled || object.metadata.?labels[?'berth.dev/slice-policy'].orValue(variables.slice) == variables.slice ? [] : (object.metadata.?labels[?'berth.dev/slice-policy'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/berth.dev~1slice-policy'}] : [])"
  - suffix: -kubeslice
    operation: CREATE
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
        expression: "!(object.metadata.?labels[?'kubeslice.io/slice'].orValue('') == params.metadata.name && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\\t\\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && !object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('')))))"
      - name: not-mirror-pod
        expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
    variables:
      - name: done
        expression: object.metadata.?labels[?'kubeslice.io/slice'].orValue('') == variables.slice && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('') == 'app' && object.metadata.?labels[?'kubeslice.io/slice'].orValue('') != '' && object.metadata.?annotations[?'kubeslice.io/status'].orValue('') == 'injected' && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') == 'vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') && (object.metadata.?annotations[?'networkservicemesh.io'].orValue('') == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0' || size(object.metadata.?annotations[?'networkservicemesh.io'].orValue('')) <= 4096 && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').matches(r'^[ -~\t\n]*$') && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').split(',').exists(url, url.trim() == 'kernel://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue('') + '/nsm0') && !object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + object.metadata.?labels[?'kubeslice.io/slice'].orValue(''))))
      - name: controlled
        expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false))
      - name: asksForOther
        expression: (object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('').startsWith('vl3-service-') && object.metadata.?annotations[?'ns.networkservicemesh.io'].orValue('') != 'vl3-service-' + variables.slice || object.metadata.?annotations[?'networkservicemesh.io'].orValue('') != 'kernel://vl3-service-' + variables.slice + '/nsm0' && object.metadata.?annotations[?'networkservicemesh.io'].orValue('').findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))
      - name: ours
        expression: "'kernel://vl3-service-' + variables.slice + '/nsm0'"
      - name: list
        expression: object.metadata.?annotations[?'networkservicemesh.io'].orValue('')
      - name: urls
        expression: variables.list.split(',').map(url, url.trim()).filter(url, url != '')
      - name: kept
        expression: variables.urls.filter(url, !url.findAll(r'(^|,)[^/,]*://vl3-service-[-.0-9A-Z_a-z]*').exists(start, !start.endsWith('://vl3-service-' + variables.slice)))
      - name: networks
        expression: "!(variables.ours in variables.kept) ? (variables.kept + [variables.ours]).join(',') : size(variables.kept) == size(variables.urls) ? variables.list : variables.kept.join(',')"
      - name: ownLabels
        expression: "[\"kubeslice.io/pod-type\",\"kubeslice.io/slice\",\"berth.dev/slice-policy\"].filter(key, object.metadata.?labels[?key].hasValue()).map(key, key + '=' + object.metadata.labels[key]).join(',')"
      - name: conflicts
        expression: variables.controlled && (object.metadata.?labels[?'kubeslice.io/pod-type'].orValue('app') != 'app' || object.metadata.?labels[?'kubeslice.io/slice'].orValue(variables.slice) != variables.slice && !(variables.asksForOther && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false) && owner.?kind.orValue('') in ["ReplicaSet","StatefulSet","DaemonSet","Job"])))
      - name: inject
        expression: "!variables.done && params.metadata.name == variables.slice && !variables.configured && !variables.conflicts && size(variables.list) <= 4096 && variables.list.matches(r'^[ -~\\t\\n]*$')"
    patch: "variables.inject ? (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/annotations/kubeslice.io~1status', value: 'injected'}] + [JSONPatch{op: 'add', path: '/metadata/annotations/ns.networkservicemesh.io', value: 'vl3-service-' + variables.slice}] + [JSONPatch{op: 'add', path: '/metadata/annotations/networkservicemesh.io', value: variables.networks}] + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1pod-type', value: 'app'}] + [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1slice', value: variables.slice}] + (variables.controlled ? [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: object.metadata.?labels[?'berth.dev/slice-policy'].orValue(variables.slice)}] + [JSONPatch{op: 'add', path: '/metadata/annotations/berth.dev~1controller-labels', value: variables.ownLabels}] : [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.slice}]) : []"
  - suffix: -released
    operation: UPDATE
    requiredLabel: berth.dev/slice-policy
    matchConditions:
      - name: unchecked
        expression: object.metadata.?annotations[?'berth.dev/controller-labels'].hasValue()
      - name: released
        expression: has(oldObject.metadata.ownerReferences) && oldObject.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)) && !(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.?controller.orValue(false)))
      - name: not-orphaned-on-delete
        expression: "!request.userInfo.username.endsWith(':generic-garbage-collector')"
    variables:
      - name: own
        expression: object.metadata.?annotations[?'berth.dev/controller-labels'].orValue('').split(',')
    patch: "(size(variables.own.filter(pair, pair.startsWith('kubeslice.io/pod-type='))) > 0 ? [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1pod-type', value: variables.own.filter(pair, pair.startsWith('kubeslice.io/pod-type='))[0].substring(22)}] : (object.metadata.?labels[?'kubeslice.io/pod-type'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/kubeslice.io~1pod-type'}] : [])) + (size(variables.own.filter(pair, pair.startsWith('kubeslice.io/slice='))) > 0 ? [JSONPatch{op: 'add', path: '/metadata/labels/kubeslice.io~1slice', value: variables.own.filter(pair, pair.startsWith('kubeslice.io/slice='))[0].substring(19)}] : (object.metadata.?labels[?'kubeslice.io/slice'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/kubeslice.io~1slice'}] : [])) + (size(variables.own.filter(pair, pair.startsWith('berth.dev/slice-policy='))) > 0 ? [JSONPatch{op: 'add', path: '/metadata/labels/berth.dev~1slice-policy', value: variables.own.filter(pair, pair.startsWith('berth.dev/slice-policy='))[0].substring(23)}] : (object.metadata.?labels[?'berth.dev/slice-policy'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/berth.dev~1slice-policy'}] : [])) + (object.metadata.?annotations[?'berth.dev/controller-labels'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/annotations/berth.dev~1controller-labels'}] : [])"

{{- with .Values.config.slice }}
{{- if .enabled }}
rules:
  # Cluster-wide, because a Role would need KubeSlice's namespace to exist.
  - { apiGroups: [networking.kubeslice.io], resources: [slices], verbs: [get, list, watch] }
webhooks:
  - name: slice-pods
    settings: slicePods
    position: 1
    route: /mutate/slice
    mode: {{ .mode }}
    rules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced }
    namespaceSelector:
      - { key: kubeslice.io/slice, operator: Exists }
    objectSelector:
      - { key: berth.dev/exclude, operator: NotIn, values: ['true'] }
      - { key: kubeslice.io/exclude, operator: NotIn, values: ['true'] }
  - name: slice-workloads
    settings: sliceWorkloads
    position: 1
    route: /mutate/slice
    mode: {{ .mode }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    namespaceSelector:
      - { key: kubeslice.io/slice, operator: Exists }
panels:
  - title: Slice decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="slice"}[5m]))
{{- end }}
{{- end }}

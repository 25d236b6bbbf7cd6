{{- with .Values.config.volumeTopology }}
{{- if .enabled }}
rules:
  - { apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch] }
webhooks:
  - name: volume-topology
    settings: volumeTopology
    position: 3
    route: /mutate/volume-topology
    mode: {{ default "enforce" .mode }}
    rules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced }
    namespaceSelector:
      - { key: berth.dev/volume-topology, operator: In, values: [enabled, override-spread] }
    objectSelector:
      - { key: berth.dev/exclude, operator: NotIn, values: ['true'] }
      - { key: berth.dev/volume-topology, operator: NotIn, values: [disabled] }
    matchConditions:
      - name: has-claim
        expression: >-
          has(object.spec.volumes) &&
          object.spec.volumes.exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral))
alerts:
  - name: BerthVolumeConflicts
    # The first conflict starts the series, and so shows no increase.
    expr: >-
      sum(increase(berth_admission_decisions_total{reason="topology-conflict"}[15m])) > 0 or
      sum(berth_admission_decisions_total{reason="topology-conflict"} unless
      berth_admission_decisions_total{reason="topology-conflict"} offset 15m) > 0
    for: 1m
    severity: warning
    summary: Pods were created whose volumes and node constraints have no node in common. Run `berth explain` on the Pending pods.
panels:
  - title: Volume topology decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="volume-topology"}[5m]))
{{- end }}
{{- end }}

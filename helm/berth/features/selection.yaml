{{- with .Values.config.selection }}
{{- if .enabled }}
controllerRules:
  - { apiGroups: [''], resources: [pods], verbs: [get, list, watch, patch] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  - { apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch] }
  - { apiGroups: [karpenter.sh], resources: [nodepools, provisioners], verbs: [get, list, watch] }
  {{- range .pools }}
  {{- if .limits }}
  # A configured pool's usage is added up from its Nodes.
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  {{- break }}
  {{- end }}
  {{- end }}
alerts:
  - name: BerthNoPoolFits
    expr: max by (reason) (berth_selection_unplaced_pods{reason=~"no-pool-fits|pod-unsatisfiable"}) > 0
    for: 10m
    severity: warning
    summary: No node pool fits some pending pods. Run `kubectl get events -A --field-selector reason=NoPoolFits`.
  - name: BerthPoolInvalid
    expr: max(berth_selection_pools{state="invalid"}) > 0
    for: 10m
    severity: warning
    summary: A node pool is invalid, and is left out of selection. Berth's log has the cause.
panels:
  - title: Pending pods by pool
    queries:
      - expr: max by (pool, kind) (berth_selection_pending_pods)
      - expr: max by (reason) (berth_selection_unplaced_pods)
  - title: Pending CPU by pool
    queries:
      - expr: max by (pool, kind) (berth_selection_pending_cpu_cores)
  - title: Pending memory by pool
    unit: bytes
    queries:
      - expr: max by (pool, kind) (berth_selection_pending_memory_bytes)
{{- end }}
{{- end }}

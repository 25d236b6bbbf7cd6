{{- with .Values.config.selection }}
{{- if .enabled }}
controllerRules:
  - { apiGroups: [''], resources: [pods], verbs: [get, list, watch, patch] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  - { apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch] }
  - { apiGroups: [karpenter.sh], resources: [nodepools, provisioners], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  {{- $learnsSize := .nodeGroupLabels }}
  {{- $targets := list }}
  {{- range .pools }}
  {{- if .scaleTarget }}
  {{- $learnsSize = or $learnsSize (not .nodeSize) }}
  {{- with .scaleTarget }}
  {{- $plural := .plural | default (print (lower .kind) "s") }}
  {{- $common := dict "apiGroups" (list (first (splitList "/" .apiVersion))) "resourceNames" (list .name) }}
  {{- $rules := list
    (merge (dict "resources" (list $plural) "verbs" (list "get")) $common)
    (merge (dict "resources" (list (print $plural "/scale")) "verbs" (list "get" "patch")) $common) }}
  {{- if .namespace }}
  {{- $targets = append $targets (dict "namespace" .namespace "rules" $rules) }}
  {{- else }}
  {{- toYaml $rules | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- if $learnsSize }}
  # A node's size is learnt less the DaemonSets that run on it.
  - { apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch] }
  {{- end }}
namespacedControllerRules: {{ toJson $targets }}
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
  - name: BerthScalingBlocked
    expr: max by (pool) (berth_selection_scaling_blocked) > 0
    for: 5m
    severity: warning
    summary: A pool cannot get nodes from its scale target. The target's Events and Berth's log have the cause.
panels:
  - title: Nodes needed and awaited by pool
    queries:
      - expr: max by (pool, kind) (berth_selection_needed_nodes)
      - expr: max by (pool) (berth_selection_awaited_nodes)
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

{{- with .Values.config.selection }}
{{- if .enabled }}
guards:
  {{- range $pool := .pools }}
  {{- with .scaleTarget }}
  {{- $isTarget := printf "request.resource.group == %s && request.?namespace.orValue('') == %s && request.name == %s" (splitList "/" .apiVersion | first | toJson) (default "" .namespace | toJson) (toJson .name) }}
  - resource: {{ include "berth.plural" . }}/scale
    message: Berth may only raise the replicas of pool {{ $pool.name }}, and not past its maxNodes
    expression: >-
      !({{ $isTarget }}) ||
      object.?spec.?replicas.orValue(0) >= oldObject.?spec.?replicas.orValue(0) &&
      object.?spec.?replicas.orValue(0) <= {{ int $pool.maxNodes }}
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

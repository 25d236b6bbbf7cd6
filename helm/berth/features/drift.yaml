{{- with .Values.config.drift }}
{{- if .enabled }}
alerts:
  - name: BerthDrift
    expr: max by (feature) (berth_drift_pods) > 0
    for: 30m
    severity: warning
    summary: Some pods are not as Berth would admit them. `berth drift -A` lists them, each with its fix.
  - name: BerthPodsOffSlice
    expr: max by (slice, state) (berth_slice_pods{state=~"wrong-slice|still-connected|missed|no-sidecar|no-address"}) > 0
    for: 15m
    severity: warning
    summary: Some pods are not on their slice's network, or are on another. `berth status` names the broken link.
  - name: BerthDriftScansFailing
    expr: sum(increase(berth_drift_scans_total{result="failed"}[1h])) > 0 unless sum(increase(berth_drift_scans_total{result="completed"}[1h])) > 0
    for: 15m
    severity: warning
    summary: Berth cannot count drifted pods, so BerthDrift may be wrong. The leader's log has the cause.
panels:
  - title: Pods by slice and state
    unit: short
    queries:
      - expr: max by (slice, state) (berth_slice_pods) > 0
  - title: Pods that need attention
    unit: short
    queries:
      - expr: max by (feature) (berth_drift_pods)
{{- end }}
{{- end }}

{{- with .Values.config.drift }}
{{- if .enabled }}
alerts:
  - name: BerthDrift
    expr: max by (feature) (berth_drift_pods) > 0
    for: 30m
    severity: warning
    summary: Some pods are not as Berth would admit them. `berth drift -A` lists them, each with its fix.
  - name: BerthDriftScansFailing
    expr: sum(increase(berth_drift_scans_total{result="failed"}[1h])) > 0 unless sum(increase(berth_drift_scans_total{result="completed"}[1h])) > 0
    for: 15m
    severity: warning
    summary: Berth cannot count drifted pods, so BerthDrift may be wrong. The leader's log has the cause.
panels:
  - title: Pods that need attention
    unit: short
    queries:
      - expr: max by (feature) (berth_drift_pods)
{{- end }}
{{- end }}

{{- with .Values.config.volumeTopology }}
{{- if .enabled }}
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

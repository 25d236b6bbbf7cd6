{{- with .Values.config.enrichment }}
{{- if .enabled }}
{{- /* Under allNamespaces, late is normal for every namespace that has not opted in. */}}
{{- if not .allNamespaces }}
alerts:
  - name: BerthEnrichedLate
    # A replica catches up before its first scrape, so a new series counts as well as a rising one.
    expr: >-
      sum(increase(berth_enrichment_late_total[15m])) > 0 or
      sum(berth_enrichment_late_total unless berth_enrichment_late_total offset 15m) > 0
    for: 1m
    severity: warning
    summary: Pods got their node's address after being scheduled, and may have read it empty. Their Events have the reason EnrichedLate.
{{- end }}
panels:
  - title: Enrichment decisions by reason
    unit: reqps
    queries:
      - expr: sum by (reason) (rate(berth_admission_decisions_total{feature="enrichment"}[5m]))
  - title: Pods enriched late
    queries:
      - expr: sum(increase(berth_enrichment_late_total[5m]))
  - title: Pods refreshed after a node changed
    queries:
      - expr: sum(increase(berth_enrichment_refreshed_total[5m]))
{{- end }}
{{- end }}

# NodeMetrics from metrics-server, on a cluster without Koordinator.
nodeMetric:
  enabled: true
  policy:
    reportIntervalSeconds: 30
    durations: [5m, 30m, 1h]

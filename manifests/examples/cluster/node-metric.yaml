# Koordinator's format. While this exists, it takes the place of nodeMetric.policy.
apiVersion: v1
kind: Namespace
metadata:
  name: koordinator-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  colocation-config: |
    {
      "enable": true,
      "metricReportIntervalSeconds": 30,
      "nodeConfigs": [
        {
          "name": "zone-c",
          "nodeSelector": {"matchLabels": {"topology.kubernetes.io/zone": "zone-c"}},
          "metricAggregatePolicy": {"durations": ["5m", "1h"]}
        }
      ]
    }

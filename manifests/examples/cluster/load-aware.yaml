# node-b is at 90% of its CPU. The usage is never updated, so manifests/config/load-aware.yaml keeps it from expiring.
apiVersion: v1
kind: Namespace
metadata:
  name: render
  labels:
    berth.dev/load-aware: enabled
---
apiVersion: slo.koordinator.sh/v1alpha1
kind: NodeMetric
metadata:
  name: node-a
status:
  updateTime: '2025-01-01T00:00:00Z'
  nodeMetric:
    nodeUsage:
      resources: { cpu: '1250m', memory: 6Gi }
---
apiVersion: slo.koordinator.sh/v1alpha1
kind: NodeMetric
metadata:
  name: node-b
status:
  updateTime: '2025-01-01T00:00:00Z'
  nodeMetric:
    nodeUsage:
      resources: { cpu: '7200m', memory: 11Gi }
---
apiVersion: slo.koordinator.sh/v1alpha1
kind: NodeMetric
metadata:
  name: node-c
status:
  updateTime: '2025-01-01T00:00:00Z'
  nodeMetric:
    nodeUsage:
      resources: { cpu: '2', memory: 9Gi }

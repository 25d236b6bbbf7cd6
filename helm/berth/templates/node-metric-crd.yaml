{{- /* A quantity may be a string or a bare integer. Devices, which Berth never reports, pass through. */}}
{{- define "berth.resourceMapSchema" -}}
type: object
x-kubernetes-preserve-unknown-fields: true
properties:
  resources:
    type: object
    description: Quantities by resource name, such as cpu and memory.
    additionalProperties:
      x-kubernetes-int-or-string: true
{{- end }}
{{- if .Values.nodeMetricCRD.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemetrics.slo.koordinator.sh
  labels:
    {{- include "berth.labels" . | nindent 4 }}
spec:
  group: slo.koordinator.sh
  scope: Cluster
  names:
    kind: NodeMetric
    listKind: NodeMetricList
    plural: nodemetrics
    singular: nodemetric
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: CPU
          type: string
          jsonPath: .status.nodeMetric.nodeUsage.resources.cpu
        - name: Memory
          type: string
          jsonPath: .status.nodeMetric.nodeUsage.resources.memory
        - name: Updated
          type: date
          jsonPath: .status.updateTime
        - name: Interval
          type: integer
          priority: 1
          jsonPath: .spec.metricCollectPolicy.reportIntervalSeconds
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: The resource usage of the Node with the same name.
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                metricCollectPolicy:
                  type: object
                  description: How usage is gathered. Berth reverts edits made here.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    aggregateDurationSeconds:
                      type: integer
                      format: int64
                      description: The period that nodeUsage averages.
                    reportIntervalSeconds:
                      type: integer
                      format: int64
                      description: How often the status is written.
                    nodeAggregatePolicy:
                      type: object
                      properties:
                        durations:
                          type: array
                          description: The windows that get an average and percentiles.
                          items:
                            type: string
                    nodeMemoryCollectPolicy:
                      type: string
                      description: How Koordinator's agent counts memory.
                      enum: [usageWithoutPageCache, usageWithHotPageCache, usageWithPageCache]
            status:
              type: object
              # Koordinator's agent reports much more than Berth does, and none of it is dropped.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                updateTime:
                  type: string
                  format: date-time
                  description: When the usage was last measured.
                nodeMetric:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    nodeUsage:
                      description: The average over aggregateDurationSeconds.
                      {{- include "berth.resourceMapSchema" . | nindent 22 }}
                    aggregatedNodeUsages:
                      type: array
                      items:
                        type: object
                        properties:
                          duration:
                            type: string
                            description: The window's length.
                          usage:
                            type: object
                            description: By statistic (avg, p50, p90, p95, p99), once there are enough samples.
                            additionalProperties:
                              {{- include "berth.resourceMapSchema" . | nindent 30 }}
{{- end }}

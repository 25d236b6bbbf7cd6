# Every value is described in docs/reference/chart-values.md, and every key of `config` in docs/reference/configuration.md.
image:
  repository: ''
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

config:
  excludeNamespaces: [kube-system, kubeslice-system, spire]
  shutdownDelaySeconds: 5
  slice: { enabled: true, mode: enforce }
  enrichment: { enabled: true }
  volumeTopology: { enabled: true }
  selection: { enabled: false }
  nodeMetric: { enabled: false }
  loadAware: { enabled: false }
  dns: { enabled: false }
  drift: { enabled: false }

# `npm run generate` writes these defaults from each feature's rule.
webhooks:
  sliceCorrections: { failurePolicy: Ignore, timeoutSeconds: 3 }
  slicePods: { failurePolicy: Fail, timeoutSeconds: 10 }
  slicePolicyPods: { failurePolicy: Ignore, timeoutSeconds: 3 }
  sliceWorkloads: { failurePolicy: Ignore, timeoutSeconds: 5 }
  enrichmentVariables: { failurePolicy: Fail, timeoutSeconds: 10 }
  enrichmentPods: { failurePolicy: Ignore, timeoutSeconds: 5 }
  enrichmentBindings: { failurePolicy: Ignore, timeoutSeconds: 3 }
  volumeTopology: { failurePolicy: Ignore, timeoutSeconds: 5 }
  loadAware: { failurePolicy: Ignore, timeoutSeconds: 2 }

admissionPolicy:
  enabled: auto
sliceGuard:
  enabled: true

webhookConfiguration:
  enabled: true
  annotations:
    argocd.argoproj.io/sync-wave: '100'
    # Keeps AKS from adding to the namespace selectors, which would make Helm 4 upgrades conflict.
    admissions.enforcer/disabled: 'true'

certs:
  source: selfManaged
  existingSecret: ''
  caBundle: ''
  issuerRef: {}
  clientCa: ''

replicas: 2
strategy:
  type: RollingUpdate
  rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 768Mi }
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

controllers:
  separate: false
  replicas: 2
  resources: {}

probes:
  startup: { periodSeconds: 1, failureThreshold: 60 }
  readiness: { periodSeconds: 2, timeoutSeconds: 3 }
  liveness: { periodSeconds: 10, timeoutSeconds: 5 }

listenAddress: '::'
ports:
  service: 443
  webhook: 8443
  metrics: 8080
  controllersMetrics: 8081
hostNetwork: false
dnsPolicy: ''

priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
env: []

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
readerRole:
  enabled: true
writeGuard:
  enabled: true
flowSchema:
  enabled: true
  concurrencyShares: 10
forKustomize: false

serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  clusterLabel: cluster
  manualUrl: docs
  labels: {}
dashboard:
  enabled: false
  labels: { grafana_dashboard: '1' }

nodeMetricCRD:
  install: false
dns:
  tsigSecret: { name: '', key: secret }

import { z } from 'zod';
import { webhookDefaults } from './hooks.js';

const flag = (text) => z.boolean().describe(text);
const text = (description) => z.string().describe(description);
const port = (description) => z.int().min(1).max(65_535).describe(description);
const labels = (description) => z.record(z.string(), z.string()).describe(description);
/** A Kubernetes structure, which the API server validates. */
const map = (description) => z.record(z.string(), z.unknown()).describe(description);
const list = (description) => z.array(z.record(z.string(), z.unknown())).describe(description);

const PROBE_FIELDS = ['initialDelaySeconds', 'periodSeconds', 'timeoutSeconds', 'failureThreshold'];
const probe = (description) =>
  z
    .partialRecord(z.enum(PROBE_FIELDS), z.int().min(0))
    .describe(`${description}: any of ${PROBE_FIELDS.map((field) => `\`${field}\``).join(', ')}.`);

const webhookEntry = z.strictObject({
  failurePolicy: z
    .enum(['Fail', 'Ignore'])
    .describe('What a write does when Berth gives no answer. Audit mode forces `Ignore`.'),
  timeoutSeconds: z
    .int()
    .min(1)
    .max(30)
    .describe(
      'How long the API server waits. If `volumeTopology` and `loadAware` have the same settings and fail open, one call serves both.',
    ),
  reinvocationPolicy: z
    .enum(['Never', 'IfNeeded'])
    .describe('Whether Berth is asked again after a later webhook changes the object.'),
  namespaceSelector: list('Further match expressions for namespaces.'),
  objectSelector: list('Further match expressions for objects.'),
});

/** Every chart value but `config`, whose schema is Berth's own. */
export const chartValues = z.strictObject({
  image: z.strictObject({
    repository: text('Required, because no image is published.'),
    tag: z
      .union([z.string(), z.int()])
      .describe("Empty means the chart's version. `TAG@sha256:...` pins a digest."),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).describe('When the kubelet pulls.'),
    pullSecrets: list('Secrets for a private registry, as `{name}`.'),
  }),
  webhooks: z.strictObject(
    Object.fromEntries(Object.keys(webhookDefaults).map((name) => [name, webhookEntry])),
  ),
  admissionPolicy: z.strictObject({
    enabled: z
      .literal(['auto', true, false, 'true', 'false'])
      .describe(
        'Install the slice rule as a MutatingAdmissionPolicy too. `auto` does so where Helm sees that API, which `helm template` does not.',
      ),
  }),
  sliceGuard: z.strictObject({
    enabled: flag(
      "A ValidatingAdmissionPolicy that refuses a pod which asks for another slice's network, if nothing has corrected it.",
    ),
  }),
  webhookConfiguration: z.strictObject({
    enabled: flag(
      'With `false`, Berth runs but is never called, and there is no admission policy.',
    ),
    annotations: labels(
      "The defaults give it a late Argo CD sync wave, and turn off AKS's changes to selectors.",
    ),
  }),
  certs: z.strictObject({
    source: z
      .enum(['selfManaged', 'certManager', 'existingSecret'])
      .describe('Where the serving certificate comes from.'),
    existingSecret: text('For `existingSecret`: a Secret with `tls.crt` and `tls.key`.'),
    caBundle: text(
      'For `existingSecret`: the PEM of its CA. Leave it empty if something else injects it.',
    ),
    issuerRef: map('For `certManager`: your issuer. Empty makes a private CA.'),
    clientCa: text('PEM. If set, callers need a client certificate that this CA signed.'),
  }),
  replicas: z.int().min(0).describe('Pods that serve admission.'),
  strategy: map('The rollout strategy.'),
  resources: map("The container's requests and limits."),
  podDisruptionBudget: z.strictObject({
    enabled: flag('Keep a drain from evicting every replica.'),
    maxUnavailable: z
      .union([z.int().min(0), z.string().regex(/^\d+%$/)])
      .describe('A count or a percentage.'),
  }),
  controllers: z.strictObject({
    separate: flag('Run controllers in a Deployment and ServiceAccount of their own.'),
    replicas: z.int().min(0).describe('Its pods. One leads.'),
    resources: map('Empty means the same as `resources`.'),
  }),
  probes: z.strictObject({
    startup: probe('The timing of the startup probe'),
    readiness: probe('The timing of the readiness probe'),
    liveness: probe('The timing of the liveness probe'),
  }),
  listenAddress: text('`::` is every address, IPv4 and IPv6.'),
  ports: z.strictObject({
    service: port("The Service's port."),
    webhook: port("The pod's HTTPS port, which is the one that firewalls see."),
    metrics: port("The pod's port for probes and metrics."),
    controllersMetrics: port("The same, for the separate controllers' pods."),
  }),
  hostNetwork: flag(
    'For control planes that cannot reach pod addresses. It needs the `privileged` Pod Security level.',
  ),
  dnsPolicy: z
    .enum(['', 'ClusterFirst', 'ClusterFirstWithHostNet', 'Default'])
    .describe('Empty picks the one that suits `hostNetwork`.'),
  priorityClassName: text('`system-cluster-critical` keeps Berth from being preempted.'),
  nodeSelector: labels("The pods' node selector."),
  tolerations: list("The pods' tolerations."),
  affinity: map("The pods' affinity."),
  topologySpreadConstraints: list('Empty spreads over nodes and zones where it can.'),
  podLabels: labels('Further labels for the pods.'),
  podAnnotations: labels('Further annotations for the pods.'),
  podSecurityContext: map("The image's user and group are 65532."),
  env: list('Environment variables for the container.'),
  networkPolicy: z.strictObject({
    enabled: flag('Allow traffic to the two ports only.'),
    webhookFrom: list(
      'Peers that may call the webhook. Empty means any, since API servers differ.',
    ),
    metricsFrom: list('Peers that may scrape. Empty means any.'),
  }),
  readerRole: z.strictObject({
    enabled: flag(
      'A ClusterRole, bound to nobody, with what `berth explain` reads beyond the `view` role.',
    ),
  }),
  writeGuard: z.strictObject({
    enabled: flag(
      "ValidatingAdmissionPolicies that let Berth's accounts write only what Berth writes.",
    ),
  }),
  flowSchema: z.strictObject({
    enabled: flag("Give Berth's lookups an API priority level of their own."),
    concurrencyShares: z
      .int()
      .min(1)
      .describe("That level's shares. It lends three quarters of its seats while idle."),
  }),
  forKustomize: flag(
    'Set this if kustomize renames or moves the rendered objects. The write guard then follows the accounts, and `helm test` is left out.',
  ),
  serviceMonitor: z.strictObject({
    enabled: flag('A ServiceMonitor for the Prometheus operator.'),
    labels: labels('Labels that your Prometheus selects it by.'),
  }),
  alerts: z.strictObject({
    enabled: flag('A PrometheusRule with the alerts of the features that are on.'),
    clusterLabel: z
      .string()
      .regex(/^[A-Za-z_]\w*$/)
      .describe('The label that tells clusters apart in your Prometheus. It need not exist.'),
    manualUrl: text("Where you publish Berth's `docs` folder, for each alert's `runbook_url`."),
    labels: labels('Labels that your Prometheus selects it by.'),
  }),
  dashboard: z.strictObject({
    enabled: flag('A ConfigMap with a Grafana dashboard.'),
    labels: labels("Labels that Grafana's sidecar selects it by."),
  }),
  nodeMetricCRD: z.strictObject({
    install: flag('Install the NodeMetric CRD, on clusters without Koordinator.'),
  }),
  dns: z.strictObject({
    tsigSecret: z.strictObject({
      name: text("For `rfc2136`: a Secret in Berth's namespace that holds the TSIG secret."),
      key: text('The key within it.'),
    }),
  }),
});

/**
 * Every label and annotation under `berth.dev/`. docs/reference/labels.md is generated from this table.
 *
 * The code spells a key out, so that a search finds it, and ties it to the table with `satisfies BerthKey`.
 * A key that a release has stored must keep its meaning.
 */
export interface KeyDeclaration {
  readonly type: 'label' | 'annotation';
  readonly setBy: 'user' | 'Berth' | 'chart';
  /** The kinds of object that have it. */
  readonly on: string;
  readonly values: string;
  readonly meaning: string;
}

export const BERTH_KEYS = {
  'berth.dev/mode': {
    type: 'label',
    setBy: 'user',
    on: 'Namespace',
    values: '`audit`',
    meaning: 'The features that change pods only report what they would do there.',
  },
  'berth.dev/exclude': {
    type: 'label',
    setBy: 'user',
    on: 'Pod, pod template, Gateway, or an object that gives DNS names',
    values: '`true`',
    meaning: 'Opts out of every feature. On a workload alone, it does not exclude the pods.',
  },
  'berth.dev/enrichment': {
    type: 'label',
    setBy: 'user',
    on: 'Namespace',
    values: '`enabled`',
    meaning: 'Turns on [enrichment](../features/enrichment.md) for the pods there that ask for it.',
  },
  'berth.dev/address-types': {
    type: 'annotation',
    setBy: 'user',
    on: 'Pod',
    values: 'Node address types, such as `ExternalIP,InternalIP`',
    meaning: "The order in which enrichment looks for the address of this pod's node.",
  },
  'berth.dev/volume-topology': {
    type: 'label',
    setBy: 'user',
    on: 'Namespace, Pod or StorageClass',
    values: '`enabled`, `override-spread` or `disabled`',
    meaning:
      "On a Namespace, the first two turn on [volume topology](../features/volume-topology.md). The value on a Pod there wins over the namespace's. On a StorageClass, `disabled` leaves its volumes out.",
  },
  'berth.dev/load-aware': {
    type: 'label',
    setBy: 'user',
    on: 'Namespace',
    values: '`enabled`',
    meaning:
      'Turns on [load-aware placement](../features/load-aware.md). Never put it on a Node: Berth marks its own affinity term by requiring that a node lacks it.',
  },
  'berth.dev/dns': {
    type: 'label',
    setBy: 'user',
    on: 'Namespace',
    values: '`enabled`',
    meaning:
      'Lets the namespace publish [DNS names](../features/dns.md), unless you set another `dns.namespaceSelector`.',
  },
  'berth.dev/dns-domains': {
    type: 'annotation',
    setBy: 'user',
    on: 'Namespace',
    values: 'Domains, such as `shop.example.com,*.promo.example.com`',
    meaning: 'Limits the namespace to these domains, and reserves them for it.',
  },
  'berth.dev/rotate-ca': {
    type: 'annotation',
    setBy: 'user',
    on: "Berth's certificate Secret",
    values: 'Any',
    meaning:
      'Starts a rotation of the [self-managed CA](../operating/certificates.md). Berth then removes it.',
  },

  'berth.dev/slice-policy': {
    type: 'label',
    setBy: 'Berth',
    on: 'Pod',
    values: "The slice's name",
    meaning: 'The [admission policy](../features/slice.md#the-admission-policy) injected this pod.',
  },
  'berth.dev/controller-labels': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: '`key=value,key=value`',
    meaning:
      "The slice labels that the pod's controller gave it, as the admission policy found them. The webhook removes it once it has checked the controller's selector.",
  },
  'berth.dev/enrichment-changes': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: 'JSON',
    meaning:
      "What the pod's containers had read when the enrichment controller changed a value. `berth drift` finds stale variables by it.",
  },
  'berth.dev/pinned-claims': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: 'A JSON list of `{claim, uid, volume}`, or `{claim, class}` for an unbound claim',
    meaning: "The claims from which volume topology worked out the pod's node affinity.",
  },
  'berth.dev/pinned-terms': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: 'JSON: `{own, added}`',
    meaning:
      'How many required node-affinity terms the pod came with, and what volume topology added to each term.',
  },
  'berth.dev/spread-overridden': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: '`true`',
    meaning:
      'Volume topology added node affinity despite a spread constraint, because of `override-spread`.',
  },
  'berth.dev/node-pool': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod',
    values: "A pool's name",
    meaning: 'The [node pool](../features/selection.md) that was selected for this pending pod.',
  },
  'berth.dev/dns-owner': {
    type: 'label',
    setBy: 'Berth',
    on: 'DNSEndpoint',
    values: 'The value of `dns.ownerId`',
    meaning: 'Which installation of Berth owns the object.',
  },
  'berth.dev/dns-marker': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'DNSEndpoint',
    values: 'An [ownership marker](../features/dns.md)',
    meaning: 'Which namespace holds the name, and which record types Berth wrote.',
  },
  'berth.dev/health': {
    type: 'annotation',
    setBy: 'Berth',
    on: "Berth's Lease",
    values: 'JSON, with the `holder` and its `controllers`',
    meaning:
      "Each controller's last success, and up to five present failures with their causes. `berth check` prints it.",
  },
  'berth.dev/topic': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Event',
    values: 'A name',
    meaning: "Of an object's Events with one topic, only the latest still holds.",
  },
  'berth.dev/ended': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Event',
    values: 'A time',
    meaning: 'The problem that the Event reports is over.',
  },
  'berth.dev/restarted-at': {
    type: 'annotation',
    setBy: 'Berth',
    on: 'Pod template',
    values: 'A time',
    meaning: '`berth repair` sets it to start a rollout when nothing else in the template changes.',
  },
  'berth.dev/repair-hold': {
    type: 'label',
    setBy: 'Berth',
    on: 'Deployment, StatefulSet or DaemonSet',
    values: 'The settings to put back, such as `partition-0.held-2`, or `none`',
    meaning: '[`berth repair`](repair.md) started the rollout, and may be holding it.',
  },
  'berth.dev/check': {
    type: 'label',
    setBy: 'Berth',
    on: 'The sample pods and workloads that the commands send as dry runs',
    values: '`true`',
    meaning: 'Lets your own admission policies exempt them. They are never stored.',
  },

  'berth.dev/config-map': {
    type: 'annotation',
    setBy: 'chart',
    on: 'MutatingWebhookConfiguration',
    values: '`NAMESPACE/NAME`',
    meaning: 'The ConfigMap from which the commands read the installed configuration.',
  },
  'berth.dev/certs-source': {
    type: 'annotation',
    setBy: 'chart',
    on: 'MutatingWebhookConfiguration',
    values: '`selfManaged`, `certManager` or `existingSecret`',
    meaning: 'Berth leaves `caBundle` alone if this names a source other than `selfManaged`.',
  },
  'berth.dev/secret-paths': {
    type: 'annotation',
    setBy: 'chart',
    on: "MutatingWebhookConfiguration, and Berth's own pod template",
    values: '`true`',
    meaning:
      'On the first, it asks for [secret paths](../operating/certificates.md#who-is-answered). On the second, it says that those pods serve them.',
  },
  'berth.dev/admission-policies': {
    type: 'annotation',
    setBy: 'chart',
    on: 'MutatingWebhookConfiguration',
    values: 'Names, separated by commas',
    meaning: 'The MutatingAdmissionPolicies that were installed with it.',
  },
} as const satisfies Record<`berth.dev/${string}`, KeyDeclaration>;

export type BerthKey = keyof typeof BERTH_KEYS;

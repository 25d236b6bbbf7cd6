/**
 * The one list of what Berth may do. The chart's RBAC and write guard and the manual's table are
 * generated from it, and `berth check` asks the API server about it.
 */
import { ROTATE_ANNOTATION } from '../certs/rotator.js';
import { READ, RECORD_EVENTS, type Account, type Permission } from '../cluster/permission.js';
import type { Query } from '../cluster/source.js';
import type { Monitor } from '../controller/controller.js';
import type { Feature } from '../features/feature.js';
import { FEATURES } from '../features/registry.js';
import {
  clusterResource,
  leases,
  namespaces,
  pods,
  secrets,
  webhookConfigurations,
} from '../kube/resources.js';
import { daemonSets, deployments, replicaSets, statefulSets } from '../kube/workloads.js';
import { systemClock } from '../runtime/clock.js';

export interface NeededPermission extends Permission {
  /** The part of Berth that needs it. */
  readonly neededBy: string;
}

/**
 * Where kustomize may rename the accounts, the write guard knows them by a right that means nothing
 * else. A wildcard implies both verbs, and so marks nobody.
 */
export const GUARD_MARKER = {
  resource: clusterResource('berth.dev/v1', 'WriteGuard', 'writeguards'),
  verb: 'obey',
  oppositeVerb: 'bypass',
} as const;

const recordsDecisions = [
  { settings: ['events.enabled'], is: true },
  {
    settings: FEATURES.flatMap((each) => (each.rule ? `${each.configKey}.enabled` : [])),
    is: true,
  },
];

const CORE: Readonly<Record<string, readonly Permission[]>> = {
  namespaces: [{ account: 'both', verbs: READ, resources: [namespaces] }],
  certs: [
    {
      account: 'webhook',
      verbs: [...READ, 'patch'],
      resources: [secrets],
      inOwnNamespace: true,
      names: [{ setting: 'certs.secretName' }],
      annotations: [ROTATE_ANNOTATION],
      when: [{ settings: ['certs.source'], is: 'secret' }],
    },
    {
      account: 'webhook',
      verbs: [...READ, 'patch'],
      resources: [webhookConfigurations],
      names: [{ setting: 'certs.webhookName' }, { setting: 'certs.lateWebhookName' }],
      annotations: [],
    },
    {
      account: 'webhook',
      verbs: READ,
      resources: [deployments],
      inOwnNamespace: true,
      // The Deployment has its Service's name.
      names: [{ setting: 'certs.serviceName' }],
    },
  ],
  'leader election': [
    {
      account: 'controllers',
      verbs: ['get', 'patch'],
      resources: [leases],
      inOwnNamespace: true,
      names: [{ setting: 'leaderElection.leaseName' }],
    },
    // Argo CD never applies a Lease. RBAC cannot limit a create by name, so the write guard does.
    { account: 'controllers', verbs: ['create'], resources: [leases], inOwnNamespace: true },
  ],
  events: [
    { ...RECORD_EVENTS, account: 'webhook', when: recordsDecisions },
    // An Event shows in `kubectl describe` only if it has the workload's uid.
    {
      account: 'webhook',
      verbs: ['get'],
      resources: [deployments, statefulSets, daemonSets, replicaSets],
      when: recordsDecisions,
    },
  ],
  'drift gauge': [
    {
      account: 'controllers',
      verbs: ['list'],
      resources: [pods, webhookConfigurations],
      when: [{ settings: ['drift.enabled'], is: true }],
    },
    // Their selectors say which pods are left out on purpose.
    {
      account: 'controllers',
      verbs: ['get'],
      resources: [webhookConfigurations],
      names: [{ setting: 'certs.webhookName' }, { setting: 'certs.lateWebhookName' }],
      when: [{ settings: ['drift.enabled'], is: true }],
    },
  ],
};

export function allPermissions(): NeededPermission[] {
  const core = Object.entries(CORE).flatMap(([neededBy, permissions]) =>
    permissions.map((permission) => ({ ...permission, neededBy })),
  );
  const ofFeatures = FEATURES.flatMap((feature) =>
    [...readsOf(feature), ...(feature.permissions ?? [])].map((permission) => ({
      ...permission,
      neededBy: feature.name,
      when: [{ settings: [`${feature.configKey}.enabled`], is: true }, ...(permission.when ?? [])],
    })),
  );
  return [...core, ...ofFeatures];
}

/**
 * The right to read the sources that a feature has with its default settings. It is cluster-wide even
 * for a source in one namespace, because a Role would need that namespace to exist.
 */
function readsOf(feature: Feature): Permission[] {
  const context = { clock: systemClock, excludeNamespaces: new Set<string>(), ownNamespace: '' };
  const {
    hook,
    monitors = [],
    controllers = [],
  } = feature.create(feature.schema.parse({}), context);
  const { sources: cached = [], lookups = [] } = hook ?? {};
  const shared = new Set([namespaces, ...cached.map(({ resource }) => resource)]);
  const othersOf = (parts: readonly Pick<Monitor, 'sources'>[]): Query[] =>
    parts.flatMap(({ sources }) => sources).filter(({ resource }) => !shared.has(resource));
  return [
    // For the controllers' account too, because the drift gauge runs the hooks.
    ...reading('both', READ, cached),
    ...reading('both', ['get'], lookups),
    ...reading('webhook', READ, othersOf(monitors)),
    ...reading('controllers', READ, othersOf(controllers)),
  ];
}

function reading(account: Account, verbs: string[], sources: readonly Query[]): Permission[] {
  const ofAnyName = sources.filter(
    ({ fields }) => !fields?.some(({ field }) => field === 'metadata.name'),
  );
  const resources = [...new Set(ofAnyName.map(({ resource }) => resource))];
  return [...new Set(resources.map(({ subresource }) => subresource))].map((subresource) => ({
    account,
    verbs,
    resources: resources.filter((resource) => resource.subresource === subresource),
    ...(subresource && { subresource }),
  }));
}

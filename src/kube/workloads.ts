import type * as api from '@kubernetes/client-node';
import { customTemplatesOf } from './custom-workloads.js';
import { valueAt, type Path } from './json.js';
import { formatLabelSelector, readLabelSelector } from './label-selector.js';
import { identityOf } from './metadata.js';
import type { Claim, KubeObject, Pod, StatefulSet, Workload } from './objects.js';
import {
  apiVersionOf,
  namespacedResource,
  pods,
  splitApiVersion,
  type Resource,
} from './resources.js';
import { asNumber, asObject, asString, itemsOf, type Unchecked } from './unchecked.js';

export const deployments = namespacedResource('apps/v1', 'Deployment', 'deployments');
export const statefulSets = namespacedResource('apps/v1', 'StatefulSet', 'statefulsets');
export const daemonSets = namespacedResource('apps/v1', 'DaemonSet', 'daemonsets');
export const replicaSets = namespacedResource('apps/v1', 'ReplicaSet', 'replicasets');
export const jobs = namespacedResource('batch/v1', 'Job', 'jobs');
const cronJobs = namespacedResource('batch/v1', 'CronJob', 'cronjobs');
export const replicationControllers = namespacedResource(
  'v1',
  'ReplicationController',
  'replicationcontrollers',
);

/** A built-in kind that is a pod, or creates pods. */
export interface PodKind {
  readonly resource: Resource;
  /** kubectl's abbreviation. */
  readonly shortName?: string;
  /** Where the pod's `metadata` and `spec` are. */
  readonly template: Path;
  /** The kind that owns the pods, if it is not this one. */
  readonly through?: Resource;
}

export const TEMPLATE_PATH = ['spec', 'template'] as const;

const template = TEMPLATE_PATH;

export const POD_KINDS: readonly PodKind[] = [
  { resource: pods, shortName: 'po', template: [] },
  { resource: deployments, shortName: 'deploy', template, through: replicaSets },
  { resource: statefulSets, shortName: 'sts', template },
  { resource: daemonSets, shortName: 'ds', template },
  { resource: replicaSets, shortName: 'rs', template },
  { resource: replicationControllers, shortName: 'rc', template },
  { resource: jobs, template },
  {
    resource: cronJobs,
    shortName: 'cj',
    template: ['spec', 'jobTemplate', ...template],
    through: jobs,
  },
];

/** Takes an object, or an owner reference. */
export function podKindOf(object: KubeObject): PodKind | undefined {
  const kind = asString(object.kind);
  const { group } = splitApiVersion(asString(object.apiVersion) ?? '');
  return POD_KINDS.find(({ resource }) => resource.kind === kind && resource.group === group);
}

/** Any of the spellings that kubectl takes: `deploy`, `Deployment`, `deployments.v1.apps`. */
export function isSpellingOf(
  {
    resource: { kind, plural, group, version },
    shortName,
  }: Pick<PodKind, 'resource' | 'shortName'>,
  spelling: string,
): boolean {
  const [name = '', ...rest] = spelling.toLowerCase().split('.');
  return (
    [kind.toLowerCase(), plural, shortName].includes(name) &&
    ['', group, `${version}.${group}`].includes(rest.join('.'))
  );
}

/** Undefined when it is missing, or is not a map. */
export function templateOf(workload: Workload | null | undefined): Pod | undefined {
  return asObject(workload?.spec?.template);
}

/** The pod itself, or the template of any kind in POD_KINDS. */
export function podTemplateOf(object: KubeObject): Pod | undefined {
  return asObject(valueAt(object, ...(podKindOf(object)?.template ?? [])) as Pod | undefined);
}

/** Where an object's pods are described, whether its kind is built in or custom. */
export function templatePathsOf(object: KubeObject): readonly Path[] {
  const kind = podKindOf(object);
  return kind ? [kind.template] : customTemplatesOf(object);
}

/** A pod counts too. */
export function makesPods(object: KubeObject): boolean {
  return templatePathsOf(object).length > 0;
}

/** A workload in an apiVersion that Kubernetes no longer serves, so that the webhook never sees it. */
export function isOutdated(object: KubeObject): boolean {
  return (
    /^(v1|extensions\/.*)$/.test(asString(object.apiVersion) ?? '') &&
    podKindOf({ ...object, apiVersion: 'apps/v1' }) !== undefined
  );
}

export interface PlannedPod {
  readonly pod: Pod;
  /** The claims that its controller creates first, unless they exist. */
  readonly claims: readonly Claim[];
}

/**
 * The pods that a workload's controller would submit. Replicas are alike, so one stands for all,
 * except in a StatefulSet with claims, where each has its own disks.
 */
export function* plannedPods(workload: StatefulSet, namespace: string): Generator<PlannedPod> {
  const kind = podKindOf(workload)?.resource;
  if (kind === pods) return;
  const { name, uid } = identityOf(workload);
  const ownerReferences = [{ ...ownerTypeOf(workload), name, uid, controller: true }];
  for (const path of templatePathsOf(workload)) {
    const source = asObject(valueAt(workload, ...path) as Pod | undefined);
    if (source === undefined) continue;
    const metadata = {
      ...asObject(source.metadata),
      name: undefined,
      generateName: `${name}-`,
      namespace,
      ownerReferences,
    };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: asObject(source.spec) ?? {} };
    if (kind === statefulSets) yield* statefulPods(workload, pod);
    else yield { pod, claims: [] };
  }
}

/** A custom resource is taken to own its pods itself. */
function ownerTypeOf(workload: KubeObject): { apiVersion: string; kind: string } {
  const kind = podKindOf(workload);
  const owner = kind?.through ?? kind?.resource;
  return owner
    ? { apiVersion: apiVersionOf(owner), kind: owner.kind }
    : { apiVersion: asString(workload.apiVersion) ?? '', kind: asString(workload.kind) ?? '' };
}

function* statefulPods(statefulSet: StatefulSet, pod: Pod): Generator<PlannedPod> {
  const { volumeClaimTemplates, ordinals, replicas } = statefulSet.spec ?? {};
  const templates = itemsOf(volumeClaimTemplates);
  const first = asNumber(ordinals?.start) ?? 0;
  const count = templates.length > 0 ? Math.max(asNumber(replicas) ?? 1, 1) : 1;
  for (let ordinal = first; ordinal < first + count; ordinal++) {
    const metadata = { ...pod.metadata, name: `${identityOf(statefulSet).name}-${ordinal}` };
    yield withClaims({ ...pod, metadata }, templates);
  }
}

/** The object that would own a workload's pods, with the selector that it would have. */
export function plannedOwner(workload: KubeObject, namespace: string): Workload {
  const kind = podKindOf(workload);
  const cronJob: Unchecked<api.V1CronJob> = workload;
  const holder: Workload =
    (kind?.resource === cronJobs ? cronJob.spec?.jobTemplate : workload) ?? {};
  const metadata = { ...identityOf(workload), namespace };
  const spec = { selector: holder.spec?.selector };
  // A custom controller's selector is read from its scale subresource, which has it as text.
  const scale = { status: { selector: formatLabelSelector(readLabelSelector(spec.selector)) } };
  return { ...ownerTypeOf(workload), metadata, spec, ...(kind ? {} : (scale as object)) };
}

function withClaims(pod: Pod, templates: readonly Claim[]): PlannedPod {
  const { name: podName, namespace } = identityOf(pod);
  const names = templates.map((claim) => asString(claim.metadata?.name) ?? '');
  const volumes = [
    ...names.map((name) => ({ name, persistentVolumeClaim: { claimName: `${name}-${podName}` } })),
    ...itemsOf(pod.spec?.volumes).filter((volume) => !names.includes(asString(volume.name) ?? '')),
  ];
  return {
    pod: { ...pod, spec: { ...asObject(pod.spec), volumes } },
    claims: templates.map((claim, index) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { ...asObject(claim.metadata), name: `${names[index]}-${podName}`, namespace },
      spec: asObject(claim.spec) ?? {},
    })),
  };
}

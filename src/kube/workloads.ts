import { arrayAt, numberAt, objectAt, stringAt, type JsonObject, type Path } from './json.js';
import { identityOf } from './metadata.js';
import {
  apiVersionOf,
  namespacedResource,
  pods,
  splitApiVersion,
  type Resource,
} from './resources.js';

export const deployments = namespacedResource('apps/v1', 'Deployment', 'deployments');
export const statefulSets = namespacedResource('apps/v1', 'StatefulSet', 'statefulsets');
export const daemonSets = namespacedResource('apps/v1', 'DaemonSet', 'daemonsets');
export const replicaSets = namespacedResource('apps/v1', 'ReplicaSet', 'replicasets');
const jobs = namespacedResource('batch/v1', 'Job', 'jobs');
const cronJobs = namespacedResource('batch/v1', 'CronJob', 'cronjobs');
const replicationControllers = namespacedResource(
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

const template = ['spec', 'template'];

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
export function podKindOf(object: unknown): PodKind | undefined {
  const kind = stringAt(object, 'kind');
  const { group } = splitApiVersion(stringAt(object, 'apiVersion') ?? '');
  return POD_KINDS.find(({ resource }) => resource.kind === kind && resource.group === group);
}

/** Any of the spellings that kubectl takes: `deploy`, `Deployment`, `deployments.v1.apps`. */
export function podKindNamed(spelling: string): PodKind | undefined {
  const [name, ...rest] = spelling.toLowerCase().split('.');
  return POD_KINDS.find(
    ({ resource: { kind, plural, group, version }, shortName }) =>
      [kind.toLowerCase(), plural, shortName].includes(name) &&
      ['', group, `${version}.${group}`].includes(rest.join('.')),
  );
}

export interface PlannedPod {
  readonly pod: JsonObject;
  /** The claims that its controller creates first, unless they exist. */
  readonly claims: readonly JsonObject[];
}

/**
 * The pods that a workload's controller would submit. Replicas are alike, so one stands for all,
 * except in a StatefulSet with claims, where each has its own disks.
 */
export function* plannedPods(workload: JsonObject, namespace: string): Generator<PlannedPod> {
  const kind = podKindOf(workload);
  const source = kind && kind.resource !== pods ? objectAt(workload, ...kind.template) : undefined;
  if (kind === undefined || source === undefined) return;
  const { name, uid } = identityOf(workload);
  const owner = kind.through ?? kind.resource;
  const ownerReferences = [
    { apiVersion: apiVersionOf(owner), kind: owner.kind, name, uid, controller: true },
  ];
  const metadata = {
    ...objectAt(source, 'metadata'),
    name: undefined,
    generateName: `${name}-`,
    namespace,
    ownerReferences,
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: objectAt(source, 'spec') ?? {} };
  if (kind.resource !== statefulSets) {
    yield { pod, claims: [] };
    return;
  }

  const templates = arrayAt(workload, 'spec', 'volumeClaimTemplates');
  const first = numberAt(workload, 'spec', 'ordinals', 'start') ?? 0;
  const replicas =
    templates.length > 0 ? Math.max(numberAt(workload, 'spec', 'replicas') ?? 1, 1) : 1;
  for (let ordinal = first; ordinal < first + replicas; ordinal++)
    yield withClaims({ ...pod, metadata: { ...metadata, name: `${name}-${ordinal}` } }, templates);
}

function withClaims(pod: JsonObject, templates: readonly unknown[]): PlannedPod {
  const { name: podName, namespace } = identityOf(pod);
  const names = templates.map((claim) => stringAt(claim, 'metadata', 'name') ?? '');
  const volumes = [
    ...names.map((name) => ({ name, persistentVolumeClaim: { claimName: `${name}-${podName}` } })),
    ...arrayAt(pod, 'spec', 'volumes').filter(
      (volume) => !names.includes(stringAt(volume, 'name') ?? ''),
    ),
  ];
  return {
    pod: { ...pod, spec: { ...objectAt(pod, 'spec'), volumes } },
    claims: templates.map((claim, index) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { ...objectAt(claim, 'metadata'), name: `${names[index]}-${podName}`, namespace },
      spec: objectAt(claim, 'spec') ?? {},
    })),
  };
}

/** How Deployments, StatefulSets, DaemonSets and ReplicaSets replace their pods. */
import type * as api from '@kubernetes/client-node';
import type { Json } from '../kube/json.js';
import type { Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import type { Resource } from '../kube/resources.js';
import { daemonSets, deployments, podKindOf, statefulSets } from '../kube/workloads.js';

/** The kinds that roll out a change of their template. */
export const ROLLING_KINDS: readonly Resource[] = [deployments, statefulSets, daemonSets];

export function hasRollout(owner: Owner): boolean {
  const resource = podKindOf({ ...owner })?.resource;
  return resource !== undefined && ROLLING_KINDS.includes(resource);
}

type Deployment = Unchecked<api.V1Deployment>;
type StatefulSet = Unchecked<api.V1StatefulSet>;
type DaemonSet = Unchecked<api.V1DaemonSet>;

export interface Rollout {
  readonly desired: number;
  readonly available: number;
  readonly paused: boolean;
  /** How many pods a change of template replaces. */
  readonly replaced: number;
  /** How many of them it may take down at once. */
  readonly maxUnavailable: number;
  /** The controller has done all that it is going to, and every pod is available. */
  readonly complete: boolean;
  /** Why the controller has given up. */
  readonly failure?: string | undefined;
  /** Why a pod is its user's to replace, if it is. */
  whyHeld(pod: string): string | undefined;
}

const ON_DELETE = 'its update strategy is OnDelete';
const count = (value: Json | undefined, otherwise = 0): number => asNumber(value) ?? otherwise;

export function rolloutOf(workload: KubeObject): Rollout {
  const { metadata, status }: Deployment = workload;
  const read = READERS[asString(workload.kind) ?? ''] ?? replicaSet;
  const rollout = read(workload);
  // Until the controller has seen the last write, the status is about an earlier one.
  return count(status?.observedGeneration) >= count(metadata?.generation)
    ? rollout
    : { ...rollout, complete: false, failure: undefined };
}

const READERS: Record<string, (workload: KubeObject) => Rollout> = {
  Deployment: deployment,
  StatefulSet: statefulSet,
  DaemonSet: daemonSet,
};

function replicaSet({ spec, status }: Deployment): Rollout {
  const [desired, available] = [count(spec?.replicas, 1), count(status?.availableReplicas)];
  const complete = available >= desired;
  return {
    desired,
    available,
    complete,
    paused: false,
    replaced: 0,
    maxUnavailable: 0,
    whyHeld: () => undefined,
  };
}

function deployment(workload: Deployment): Rollout {
  const { spec, status } = workload;
  const base = replicaSet(workload);
  const { desired } = base;
  const stuck = itemsOf(status?.conditions).find(
    ({ reason }) => reason === 'ProgressDeadlineExceeded',
  );
  return {
    ...base,
    paused: spec?.paused === true,
    replaced: desired,
    maxUnavailable: Math.min(maxUnavailableOf(workload, desired), desired),
    complete:
      base.complete &&
      [status?.replicas, status?.updatedReplicas].every((pods) => count(pods) === desired),
    failure: asString(stuck?.message),
  };
}

function maxUnavailableOf({ spec }: Deployment, desired: number): number {
  const { type, rollingUpdate } = spec?.strategy ?? {};
  if (type === 'Recreate') return desired;
  const canSurge = scaled(rollingUpdate?.maxSurge, desired, Math.ceil) > 0;
  return Math.max(scaled(rollingUpdate?.maxUnavailable, desired, Math.floor), canSurge ? 0 : 1);
}

function statefulSet(workload: StatefulSet): Rollout {
  const { spec, status } = workload;
  const base = replicaSet(workload);
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  if (type === 'OnDelete') return { ...base, whyHeld: () => ON_DELETE };
  const partition = count(rollingUpdate?.partition);
  const firstUpdated = count(spec?.ordinals?.start) + partition;
  const replaced = Math.max(base.desired - partition, 0);
  const unavailable = Math.max(scaled(rollingUpdate?.maxUnavailable, base.desired, Math.ceil), 1);
  return {
    ...base,
    replaced,
    maxUnavailable: Math.min(unavailable, replaced),
    complete: base.complete && count(status?.updatedReplicas) >= replaced,
    whyHeld: (pod) =>
      Number(pod.split('-').at(-1)) < firstUpdated
        ? `it is below partition ${partition}`
        : undefined,
  };
}

function daemonSet({ spec, status }: DaemonSet): Rollout {
  const [desired, available] = [
    count(status?.desiredNumberScheduled),
    count(status?.numberAvailable),
  ];
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const replaced = type === 'OnDelete' ? 0 : desired;
  return {
    desired,
    available,
    paused: false,
    replaced,
    maxUnavailable: Math.min(scaled(rollingUpdate?.maxUnavailable, desired, Math.ceil), replaced),
    complete: available >= desired && count(status?.updatedNumberScheduled) >= replaced,
    whyHeld: () => (type === 'OnDelete' ? ON_DELETE : undefined),
  };
}

/** A number, or a percentage of `total`. */
function scaled(value: Json | undefined, total: number, round: (share: number) => number): number {
  return typeof value === 'string' ? round((parseInt(value) * total) / 100) : count(value);
}

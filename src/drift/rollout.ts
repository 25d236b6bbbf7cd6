/** How an owner replaces its pods, and how many of them it wants ready meanwhile. */
import type * as api from '@kubernetes/client-node';
import type { Json } from '../kube/json.js';
import { annotationOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { daemonSets, deployments, statefulSets } from '../kube/workloads.js';
import { withoutHold } from './hold.js';
import type { PodFacts } from './pod-facts.js';

/** The kinds that roll out a change of their template. */
export const ROLLING_KINDS: readonly Resource[] = [deployments, statefulSets, daemonSets];

type Deployment = Unchecked<api.V1Deployment>;
type StatefulSet = Unchecked<api.V1StatefulSet>;
type DaemonSet = Unchecked<api.V1DaemonSet>;
type RolloutPod = Pick<PodFacts, 'labels'> & { readonly name: string };

export interface Rollout {
  /**
   * - `replicas`: a rolling Deployment. Its pods are alike, and any node can take a new one.
   * - `recreate`: every old pod must be gone before a new one is made.
   * - `ordered` and `parallel`: a StatefulSet, by its `podManagementPolicy`.
   * - `nodes`: a DaemonSet.
   * - `none`: a change of template replaces nothing.
   */
  readonly style: 'replicas' | 'recreate' | 'ordered' | 'parallel' | 'nodes' | 'none';
  readonly desired: number;
  /** Ready for `minReadySeconds`, by the controller's count. */
  readonly available: number;
  /** From its latest template, by the controller's count. */
  readonly updated: number;
  /** By its status alone, its controller has yet to take down pods of an earlier template. */
  readonly hasPodsToReplace: boolean;
  /** That of a StatefulSet's lowest pod. */
  readonly firstOrdinal: number;
  /** A StatefulSet's, if it has a `rollingUpdate`. */
  readonly partition?: number | undefined;
  /** How many pods may be down at once. */
  readonly maxUnavailable: number;
  /** How many new pods may run beside the old. */
  readonly maxSurge: number;
  readonly paused: boolean;
  /** The controller has seen the last write. Until then, the status is about an earlier one. */
  readonly observed: boolean;
  /** Why the controller has given up. */
  readonly failure?: string | undefined;
  /** Why the controller cannot create a pod. */
  readonly refusal?: string | undefined;
  /** Why a rollout passes over a pod, if it does. */
  whyHeld(pod: RolloutPod): string | undefined;
  /** Whether a pod may be from an earlier template. */
  isOutdated(pod: RolloutPod): boolean;
}

export const ON_DELETE = 'its update strategy is OnDelete';
const count = (value: Json | undefined, otherwise = 0): number => asNumber(value) ?? otherwise;

/** An owner that states no strategy is taken to allow one pod down at a time. */
export function withoutRollout(desired: number, available = Infinity): Rollout {
  return {
    style: 'none',
    desired,
    available,
    updated: 0,
    hasPodsToReplace: false,
    firstOrdinal: 0,
    maxUnavailable: 1,
    maxSurge: 0,
    paused: false,
    observed: true,
    whyHeld: () => undefined,
    isOutdated: () => false,
  };
}

/** As it will be once any hold of `repair`'s is released. */
export function rolloutOf(workload: KubeObject): Rollout {
  return (READERS[asString(workload.kind) ?? ''] ?? replicaSet)(withoutHold(workload));
}

const READERS: Record<string, (workload: KubeObject) => Rollout> = {
  Deployment: deployment,
  StatefulSet: statefulSet,
  DaemonSet: daemonSet,
};

function replicaSet({ metadata, spec, status }: Deployment): Rollout {
  const refusal = itemsOf(status?.conditions).find(({ type }) => type === 'ReplicaFailure');
  return {
    ...withoutRollout(count(spec?.replicas, 1)),
    available: count(status?.availableReplicas),
    updated: count(status?.updatedReplicas),
    observed: count(status?.observedGeneration) >= count(metadata?.generation),
    refusal: asString(refusal?.message),
  };
}

function deployment(workload: Deployment): Rollout {
  const { spec, status } = workload;
  const base = replicaSet(workload);
  const { type, rollingUpdate } = spec?.strategy ?? {};
  const stuck = itemsOf(status?.conditions).find(
    ({ reason }) => reason === 'ProgressDeadlineExceeded',
  );
  const paused = spec?.paused === true;
  const shared = {
    ...base,
    paused,
    hasPodsToReplace: !paused && base.updated < expectedPodsOf(workload, base),
    failure: asString(stuck?.message),
    isOutdated: () => count(status?.updatedReplicas) < count(status?.replicas),
  };
  if (type === 'Recreate') return { ...shared, style: 'recreate', maxUnavailable: base.desired };
  // A manifest has not been given the API server's defaults.
  const maxSurge = scaled(rollingUpdate?.maxSurge ?? '25%', base.desired, Math.ceil);
  const unavailable = scaled(rollingUpdate?.maxUnavailable ?? '25%', base.desired, Math.floor);
  const maxUnavailable = Math.max(unavailable, maxSurge > 0 ? 0 : 1);
  return { ...shared, style: 'replicas', maxSurge, maxUnavailable };
}

/** Until the last new pod exists, a budget may not have counted the loss of the last old one. */
function expectedPodsOf({ status }: Deployment, { refusal, desired }: Rollout): number {
  return Math.max(count(status?.replicas), refusal ? 0 : desired);
}

export function isStateful({ style }: Rollout): boolean {
  return style === 'ordered' || style === 'parallel';
}

export function ordinalOf({ name }: { readonly name: string }): number {
  return Number(name.split('-').at(-1));
}

function statefulSet(workload: StatefulSet): Rollout {
  const { spec, status } = workload;
  const base = replicaSet(workload);
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const partition = count(rollingUpdate?.partition);
  const firstOrdinal = count(spec?.ordinals?.start);
  const revision = asString(status?.updateRevision);
  return {
    ...base,
    firstOrdinal,
    partition: rollingUpdate ? partition : undefined,
    hasPodsToReplace: type !== 'OnDelete' && base.updated < count(status?.replicas) - partition,
    style: spec?.podManagementPolicy === 'Parallel' ? 'parallel' : 'ordered',
    maxUnavailable: Math.max(scaled(rollingUpdate?.maxUnavailable, base.desired, Math.floor), 1),
    whyHeld(pod) {
      if (type === 'OnDelete') return ON_DELETE;
      return ordinalOf(pod) < firstOrdinal + partition
        ? `it is below partition ${partition}`
        : undefined;
    },
    isOutdated: ({ labels }) => (labels['controller-revision-hash'] ?? revision) !== revision,
  };
}

function daemonSet(workload: DaemonSet): Rollout {
  const { metadata, spec, status } = workload;
  const desired = count(status?.desiredNumberScheduled);
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const generation = annotationOf(workload, 'deprecated.daemonset.template.generation');
  const updated = count(status?.updatedNumberScheduled);
  return {
    ...replicaSet({ metadata, status: { observedGeneration: status?.observedGeneration } }),
    style: 'nodes',
    desired,
    updated,
    hasPodsToReplace: type !== 'OnDelete' && updated < count(status?.currentNumberScheduled),
    available: count(status?.numberAvailable),
    maxUnavailable: scaled(rollingUpdate?.maxUnavailable ?? 1, desired, Math.ceil),
    maxSurge: scaled(rollingUpdate?.maxSurge, desired, Math.ceil),
    whyHeld: () => (type === 'OnDelete' ? ON_DELETE : undefined),
    // After a rollback, a pod of an earlier generation can be up to date, so the count must agree.
    isOutdated: ({ labels }) =>
      updated < desired && labels['pod-template-generation'] !== generation,
  };
}

/** A number, or a percentage of `total`. */
export function scaled(
  value: Json | undefined,
  total: number,
  round: (share: number) => number,
): number {
  return typeof value === 'string' ? round((parseInt(value) * total) / 100) : count(value);
}

/** What the plan needs to know of a pod, apart from its findings. */
import { requestedSlices } from '../features/slice/keys.js';
import { sidecarSlicesOf } from '../features/slice/mesh/sidecar.js';
import type { StringMap } from '../kube/json.js';
import { creationTimeOf, isTerminating } from '../kube/metadata.js';
import { requiredTermsOf } from '../kube/node-selector.js';
import type { Pod } from '../kube/objects.js';
import { isDaemonSetPod, nodeNameOf } from '../kube/pod.js';
import { asString, asStringMap, itemsOf } from '../kube/unchecked.js';

export interface PodFacts {
  readonly labels: StringMap;
  readonly resourceVersion: string | undefined;
  /** The one that it is on or, for a DaemonSet's, the one that it was made for. */
  readonly node: string | undefined;
  readonly ready: boolean;
  /** When it last became ready or stopped being so, or else when it was created. */
  readonly since: number;
  /** The scheduler has tried, and found no node. */
  readonly unschedulable: boolean;
  readonly terminating: boolean;
  /** It does a piece of work and ends, as a Job's pod does. */
  readonly runsToCompletion: boolean;
  /** The slice that its sidecar or its keys ask for. */
  readonly carries: string | undefined;
}

/** It takes a pod template too. */
export function podFactsOf(pod: Pod): PodFacts {
  const conditions = itemsOf(pod.status?.conditions);
  const readiness = conditions.find(({ type }) => type === 'Ready');
  return {
    labels: asStringMap(pod.metadata?.labels),
    resourceVersion: asString(pod.metadata?.resourceVersion),
    node: nodeNameOf(pod) ?? daemonNodeOf(pod),
    // A hand-written state may have no conditions, and taking a pod for unready would make it free to restart.
    ready: readiness ? readiness.status === 'True' : pod.status?.phase === 'Running',
    since: Date.parse(asString(readiness?.lastTransitionTime) ?? '') || creationTimeOf(pod),
    unschedulable: conditions.some(({ reason }) => reason === 'Unschedulable'),
    terminating: isTerminating(pod),
    runsToCompletion: (asString(pod.spec?.restartPolicy) ?? 'Always') !== 'Always',
    carries: sidecarSlicesOf(pod)[0] ?? requestedSlices(pod)[0],
  };
}

function daemonNodeOf(pod: Pod): string | undefined {
  return isDaemonSetPod(pod) ? requiredTermsOf(pod)[0]?.fields[0]?.values?.[0] : undefined;
}

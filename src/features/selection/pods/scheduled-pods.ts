import type { FieldRequirement, Source } from '../../../cluster/source.js';
import type { StringMap } from '../../../kube/json.js';
import { isTerminating } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { nodeNameOf } from '../../../kube/pod.js';
import { pods } from '../../../kube/resources.js';
import { asStringMap } from '../../../kube/unchecked.js';
import { volumeReferencesOf } from '../../../kube/volume-terms.js';

export interface ScheduledPod {
  readonly node: string;
  /** Undefined while it is being deleted, since spread then no longer counts it. */
  readonly labels: StringMap | undefined;
  readonly claims: readonly string[];
}

/** Pods that have a node and have not finished, which are those that the scheduler counts. */
export const HOLDS_A_NODE: readonly FieldRequirement[] = [
  { field: 'spec.nodeName', value: '', negated: true },
  { field: 'status.phase', value: 'Succeeded', negated: true },
  { field: 'status.phase', value: 'Failed', negated: true },
];

export function scheduledPodSource(namespace: string): Source<ScheduledPod> {
  return {
    name: 'scheduled-pods',
    resource: pods,
    namespace,
    fields: HOLDS_A_NODE,
    trim: (raw: Pod) => ({
      node: nodeNameOf(raw) ?? '',
      labels: isTerminating(raw) ? undefined : asStringMap(raw.metadata?.labels),
      claims: volumeReferencesOf(raw).map(({ claimName }) => claimName),
    }),
  };
}

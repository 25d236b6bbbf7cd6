/** What kube-scheduler's volume filters read besides topology terms. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { ANYWHERE, NO_PROVISIONER } from '../../../kube/storage.js';
import { describeVolume, type ResolvedVolume } from '../../../kube/volume-terms.js';

export function isExclusive({ state, claim }: ResolvedVolume): boolean {
  return state === 'bound' && claim?.access === 'one-pod';
}

export function isLimitedByClass({ state, terms }: ResolvedVolume): boolean {
  return state === 'unbound' && terms !== ANYWHERE;
}

/** Why no new node can be promised to suit the volumes, as sentences. */
export function volumeProblemsOf(
  volumes: readonly ResolvedVolume[],
  nodes: readonly NodeFacts[],
  claimsInUse: ReadonlySet<string> | undefined,
): string[] {
  return volumes.flatMap((volume) => {
    const { state, claimName } = volume;
    if (state !== 'bound' && state !== 'unbound') return `The pod's ${describeVolume(volume)}`;
    if (isExclusive(volume) && claimsInUse?.has(claimName))
      return `The pod's claim ${claimName} is ReadWriteOncePod, and another pod uses it`;
    const problem = state === 'unbound' ? problemWithUnbound(volume, nodes) : undefined;
    return problem ? `The pod's claim ${claimName} ${problem}` : [];
  });
}

function problemWithUnbound(
  { claim, template, storageClass }: ResolvedVolume,
  nodes: readonly NodeFacts[],
): string | undefined {
  const selected = claim?.selectedNode;
  if (selected !== undefined) {
    return nodes.some(({ name }) => name === selected)
      ? `is being provisioned for node ${selected}`
      : `is tied to node ${selected}, which is gone, until its volume.kubernetes.io/selected-node annotation is removed`;
  }
  const isStatic = storageClass?.provisioner === NO_PROVISIONER || (claim ?? template)?.hasSelector;
  return isStatic ? 'needs a volume made by hand, which a new node may not have' : undefined;
}

/** A CSI driver reports these for a node only once the node exists. */
export function unjudgedVolumeRules(volumes: readonly ResolvedVolume[]): string[] {
  return [
    ...(volumes.some(({ state }) => state === 'unbound') ? ['storage capacity'] : []),
    ...(volumes.length > 0 ? ['volume attachment limits'] : []),
  ];
}

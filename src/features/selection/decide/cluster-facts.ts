/** All that a decision reads besides the pod and the pools. The controller and `explain` share it. */

import { nodeSource } from '../../../cluster/nodes.js';
import type { Reader } from '../../../cluster/source.js';
import { readPodVolumes, listClassesWithFreeVolumes } from '../../../cluster/volumes.js';
import type { Requirements } from '../../../kube/node-selector.js';
import type { Pod } from '../../../kube/objects.js';
import { entryOf } from '../../../kube/unchecked.js';
import type { ResolvedVolume } from '../../../kube/volume-terms.js';
import { HOSTNAME } from '../labels.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import type { ScheduledPod } from '../pods/scheduled-pods.js';
import { readRepelledDomains } from './anti-affinity.js';
import { countDomains, type Domains } from './spread.js';
import { isExclusive, isLimitedByClass, volumeProblemsOf } from './volume-rules.js';

export interface ClusterFacts {
  readonly volumes: readonly ResolvedVolume[];
  /** One for each hard spread constraint. */
  readonly spread: readonly Domains[];
  /** The domains that running pods' anti-affinity closes to the pod. */
  readonly repelled: Requirements;
  /** Sentences about volumes that keep the pod off every new node, or may. */
  readonly volumeProblems: readonly string[];
  /** A claim that may get an existing volume outside its class's topology. */
  readonly mayBindElsewhere: string | undefined;
  /** The hostnames that the pod or its volumes ask for, and that a Node has. */
  readonly hostnames: readonly string[];
}

export interface FactSources {
  readonly namespace: string;
  readonly reader: Reader;
  /** The namespace's scheduled pods. It may be empty for a pod with no hard spread constraint. */
  readonly pods: readonly ScheduledPod[];
  /** Whether to read every pod that has a node, which is worth its cost only where Berth buys nodes. */
  readonly readsBoundPods: boolean;
  claimsInUse(): Promise<ReadonlySet<string>>;
}

/** Each list is read only for a pod that needs it, because a change to it wakes every pod that read it. */
export async function readClusterFacts(
  needs: PodNeeds,
  pod: Pod,
  sources: FactSources,
): Promise<ClusterFacts> {
  const { namespace, reader, pods } = sources;
  const volumes = await readPodVolumes(reader, { namespace, pod });
  const wanted = hostnamesIn(needs, volumes);
  const readsNodes =
    needs.spread.length > 0 || wanted.size > 0 || volumes.some(({ claim }) => claim?.selectedNode);
  const nodes = readsNodes ? await reader.list(nodeSource) : [];
  const inUse = volumes.some(isExclusive) ? await sources.claimsInUse() : undefined;
  const limited = volumes.filter(isLimitedByClass);
  const withFreeVolumes = limited.length > 0 ? await listClassesWithFreeVolumes(reader) : undefined;
  return {
    volumes,
    spread: needs.spread.length > 0 ? countDomains(needs, { namespace, nodes, pods }) : [],
    repelled: sources.readsBoundPods ? await readRepelledDomains(needs, namespace, reader) : [],
    volumeProblems: volumeProblemsOf(volumes, nodes, inUse),
    mayBindElsewhere: limited.find(({ storageClass }) =>
      withFreeVolumes?.has(storageClass?.name ?? ''),
    )?.claimName,
    hostnames: (wanted.size > 0 ? nodes : [])
      .map(({ labels }) => entryOf(labels, HOSTNAME) ?? '')
      .filter((hostname) => wanted.has(hostname)),
  };
}

function hostnamesIn(needs: PodNeeds, volumes: readonly ResolvedVolume[]): Set<string> {
  const terms = [...(needs.terms ?? []), ...volumes.flatMap((volume) => volume.terms)];
  const requirements = [...needs.nodeSelector, ...terms.flat()];
  const lists = requirements.filter(({ key, operator }) => key === HOSTNAME && operator === 'In');
  return new Set(lists.flatMap(({ values }) => values));
}

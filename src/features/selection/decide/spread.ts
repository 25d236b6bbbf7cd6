/** kube-scheduler's PodTopologySpread filter, asked about a node that does not exist yet. */

import type { NodeFacts } from '../../../cluster/nodes.js';
import { matchesLabels } from '../../../kube/label-selector.js';
import type { Requirements } from '../../../kube/node-selector.js';
import type { SpreadConstraint } from '../../../kube/spread.js';
import { entryOf } from '../../../kube/unchecked.js';
import { HOSTNAME } from '../labels.js';
import { affinityFilter, toleratesAll } from '../pods/node-filter.js';
import { exists, type PodNeeds } from '../pods/pod-needs.js';
import type { ScheduledPod } from '../pods/scheduled-pods.js';

/** One hard constraint, with how many matching pods each of its domains has. */
export interface Domains {
  /** Equal for pods that count the same pods over the same nodes, as the replicas of a workload do. */
  readonly id: string;
  readonly constraint: SpreadConstraint;
  readonly counts: ReadonlyMap<string, number>;
}

export interface NodesAndPods {
  readonly namespace: string;
  readonly nodes: readonly NodeFacts[];
  readonly pods: readonly ScheduledPod[];
}

/** A cache gives the same list until it changes, so a workload's pods are counted once for all replicas. */
const counted = new WeakMap<NodesAndPods['pods'], { nodes: unknown; byId: Map<string, Domains> }>();
const MAX_REMEMBERED = 64;

export function countDomains(needs: PodNeeds, cluster: NodesAndPods): Domains[] {
  const { namespace, nodes, pods } = cluster;
  let memo = counted.get(pods);
  if (memo?.nodes !== nodes || memo.byId.size > MAX_REMEMBERED) memo = { nodes, byId: new Map() };
  counted.set(pods, memo);
  const { byId } = memo;
  const keys = needs.spread.map(({ key }) => key);
  return needs.spread.map((constraint) => {
    const affinity = constraint.honoursAffinity && [needs.nodeSelector, needs.terms];
    const tolerations = constraint.honoursTaints && needs.tolerations;
    const id = JSON.stringify([namespace, constraint, keys, affinity, tolerations]);
    const domains = byId.get(id) ?? { id, constraint, counts: count(constraint, needs, cluster) };
    byId.set(id, domains);
    return domains;
  });
}

function count(
  { key, selector, honoursAffinity, honoursTaints }: SpreadConstraint,
  needs: PodNeeds,
  { nodes, pods }: NodesAndPods,
): Map<string, number> {
  const meetsAffinity = affinityFilter(needs);
  const isEligible = (node: NodeFacts): boolean =>
    needs.spread.every((each) => entryOf(node.labels, each.key) !== undefined) &&
    (!honoursAffinity || meetsAffinity(node)) &&
    (!honoursTaints || toleratesAll(needs, node.taints));
  const domainOf = new Map(
    nodes.filter(isEligible).map(({ name, labels }) => [name, entryOf(labels, key) ?? '']),
  );
  const counts = new Map([...domainOf.values()].map((domain) => [domain, 0]));
  // Unlike elsewhere in Kubernetes, an empty selector counts no pod here.
  for (const { node, labels } of selector.length > 0 ? pods : []) {
    const domain = domainOf.get(node);
    if (domain !== undefined && labels && matchesLabels(selector, labels))
      counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  return counts;
}

/** The most matching pods that a domain may have, the new pod included. */
export function ceilingOf({ constraint, counts }: Domains): number {
  let fewest = Infinity;
  for (const pods of counts.values()) fewest = Math.min(fewest, pods);
  return constraint.maxSkew + (counts.size < constraint.minDomains ? 0 : fewest);
}

/** The domains in which a new node would not help. A domain that has no node yet is never one. */
export function domainsAtMaxSkew(domains: Domains): string[] {
  // A new node is a domain of its own.
  if (domains.constraint.key === HOSTNAME) return [];
  const room = ceilingOf(domains) - Number(domains.constraint.matchesItself);
  return [...domains.counts].flatMap(([domain, pods]) => (pods > room ? [domain] : [])).sort();
}

export function spreadRequirements(spread: readonly Domains[]): Requirements {
  return spread.flatMap((domains) => {
    const { key } = domains.constraint;
    const values = domainsAtMaxSkew(domains);
    return values.length > 0 ? [exists(key), { key, operator: 'NotIn', values }] : [exists(key)];
  });
}

import { matchesLabels } from '../../../kube/label-selector.js';
import { combine, isCompatible, type LabelSets } from '../../../kube/label-sets.js';
import type { Nanos } from '../../../kube/quantity.js';
import { ceilingOf, type Domains } from '../decide/spread.js';
import { HOSTNAME } from '../labels.js';
import { clashOf } from '../pods/footprint.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import type { Pool } from '../pools/pool.js';

/** The kubelet's default. */
const MAX_PODS = 110;

export interface PackedPod {
  readonly namespace: string;
  readonly needs: PodNeeds;
  /** What its node must have. */
  readonly labels: LabelSets;
  readonly spread: readonly Domains[];
}

interface NewNode {
  /** In the order of `#resources`. */
  readonly free: number[];
  labels: LabelSets;
  readonly pods: PackedPod[];
  /** Without it, a pod with no rule about sharing a node need not be compared with the node's pods. */
  hasAntiAffinity: boolean;
}

/** First-fit packing of pods onto new nodes of one pool. Add the largest pods first. */
export class Packing {
  readonly #pool: Pool;
  readonly #resources: readonly string[];
  readonly #size: readonly number[];
  readonly #nodes: NewNode[] = [];

  constructor(pool: Pool) {
    const size = new Map([...pool.nodeSize].map(([name, amount]) => [name, toMillis(amount)]));
    // One node of a pool of unknown size takes every pod. Its real size is known once it has joined.
    if (size.size > 0 && !size.has('pods')) size.set('pods', MAX_PODS * 1000);
    this.#pool = pool;
    this.#resources = [...size.keys()];
    this.#size = [...size.values()];
  }

  get nodes(): number {
    return this.#nodes.length;
  }

  /** False if the pod needs one more node, and there are `maxNodes` already. */
  add(pod: PackedPod, maxNodes: number): boolean {
    const requests = new Map(pod.needs.requests);
    const wanted = this.#resources.map((resource) =>
      resource === 'pods' ? 1000 : toMillis(requests.get(resource) ?? 0n),
    );
    const { hostPorts, apartFrom } = pod.needs;
    const hasSharingRules =
      hostPorts.length + apartFrom.length > 0 ||
      pod.spread.some(({ constraint }) => constraint.key === HOSTNAME);
    let node = this.#nodes.find(
      ({ free, labels, pods, hasAntiAffinity }) =>
        wanted.every((amount, index) => amount <= (free[index] ?? 0)) &&
        isCompatible(labels, pod.labels) &&
        (!(hasAntiAffinity || hasSharingRules) || mayShare(pod, pods)),
    );
    if (node === undefined) {
      if (this.#nodes.length >= maxNodes) return false;
      node = { free: [...this.#size], labels: this.#pool.labels, pods: [], hasAntiAffinity: false };
      this.#nodes.push(node);
    }
    for (const [index, amount] of wanted.entries())
      node.free[index] = (node.free[index] ?? 0) - amount;
    node.labels = combine(node.labels, pod.labels);
    node.pods.push(pod);
    node.hasAntiAffinity ||= pod.needs.apartFrom.length > 0;
    return true;
  }
}

/** Thousandths are exact as numbers up to 9 TB. */
function toMillis(amount: Nanos): number {
  return Number(amount / 1_000_000n);
}

/** Host ports, anti-affinity by hostname and spread by hostname. */
function mayShare(pod: PackedPod, others: readonly PackedPod[]): boolean {
  const inNamespace = others.filter(({ namespace }) => namespace === pod.namespace);
  return (
    others.every(({ needs }) => clashOf(needs, pod.needs) === undefined) &&
    pod.spread.every((domains) => {
      const { key, selector, matchesItself } = domains.constraint;
      if (key !== HOSTNAME || selector.length === 0) return true;
      const matching = inNamespace.filter(({ needs }) => matchesLabels(selector, needs.labels));
      return matching.length + Number(matchesItself) <= hostCeilingOf(domains);
    })
  );
}

const ceilings = new WeakMap<Domains, number>();

/** Remembered, because there is a domain for every node of the cluster. */
function hostCeilingOf(domains: Domains): number {
  // With no other node to compare with, the new ones can all be filled.
  if (domains.counts.size === 0 && domains.constraint.minDomains <= 1) return Infinity;
  const ceiling = ceilings.get(domains) ?? ceilingOf(domains);
  ceilings.set(domains, ceiling);
  return ceiling;
}

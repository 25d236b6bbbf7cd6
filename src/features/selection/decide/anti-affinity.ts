/** Required anti-affinity works both ways: a running pod keeps the pods that it names out of its domain. */

import { namespaceSource } from '../../../cluster/namespaces.js';
import { nodeSource } from '../../../cluster/nodes.js';
import type { Reader } from '../../../cluster/source.js';
import { matchesLabels } from '../../../kube/label-selector.js';
import type { Requirements } from '../../../kube/node-selector.js';
import { entryOf } from '../../../kube/unchecked.js';
import { groupBy } from '../../../runtime/group-by.js';
import { boundPodSource, type BoundPod } from '../pods/bound-pods.js';
import type { AntiAffinityTerm } from '../pods/footprint.js';
import type { PodNeeds } from '../pods/pod-needs.js';

interface RunningTerm extends AntiAffinityTerm {
  readonly node: string;
}

/** A cache gives the same list until it changes, and few of its pods have a term. */
const termsByList = new WeakMap<readonly BoundPod[], RunningTerm[]>();

/** The domains that a new node must not be in, as one NotIn for each topology key. */
export async function readRepelledDomains(
  { labels }: PodNeeds,
  namespace: string,
  reader: Reader,
): Promise<Requirements> {
  const matching = termsOf(await reader.list(boundPodSource)).filter(({ selector }) =>
    matchesLabels(selector, labels),
  );
  if (matching.length === 0) return [];
  const own = await reader.get(namespaceSource, { name: namespace });
  const terms = matching.filter(
    ({ namespaces, namespaceSelector }) =>
      namespaces.includes(namespace) ||
      (namespaceSelector !== undefined && matchesLabels(namespaceSelector, own?.labels)),
  );
  const nodes = new Map((await reader.list(nodeSource)).map((node) => [node.name, node.labels]));
  return [...groupBy(terms, ({ topologyKey }) => topologyKey)].flatMap(([key, each]) => {
    const values = new Set(each.flatMap(({ node }) => entryOf(nodes.get(node), key) ?? []));
    return values.size > 0 ? [{ key, operator: 'NotIn', values: [...values].sort() }] : [];
  });
}

function termsOf(pods: readonly BoundPod[]): RunningTerm[] {
  const terms =
    termsByList.get(pods) ??
    pods
      .filter(({ antiAffinity }) => antiAffinity)
      .flatMap(({ node, antiAffinity = [] }) => antiAffinity.map((term) => ({ ...term, node })));
  termsByList.set(pods, terms);
  return terms;
}

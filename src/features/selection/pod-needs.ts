import type * as api from '@kubernetes/client-node';
import { isLoadAwareTerm } from '../../kube/load-aware-term.js';
import {
  isEmptyTerm,
  nodeSelectorOf,
  readTerm,
  requiredTermsOf,
  type NodeRequirement,
  type NodeSelectorTerm,
  type Requirements,
} from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { podRequests } from '../../kube/pod-requests.js';
import type { Nanos } from '../../kube/quantity.js';
import { tolerationsOf, type Toleration } from '../../kube/tolerations.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../kube/unchecked.js';
import { HOSTNAME, NODE_NAME } from './labels.js';

export interface Preference {
  /** `placement` depends on other pods too, so only the label that it needs can be judged. */
  readonly type: 'node' | 'placement';
  /** For a node preference, the rest of the text comes from its requirements. */
  readonly title: string;
  readonly requirements: Requirements;
}

/** Everything that a pod asks of a node, as plain data. */
export interface PodNeeds {
  readonly nodeSelector: Requirements;
  /** Undefined without required node affinity. Empty terms match no node, and are left out. */
  readonly terms: readonly Requirements[] | undefined;
  /** The labels that hard spread constraints count by. */
  readonly spreadKeys: readonly string[];
  readonly tolerations: readonly Toleration[];
  readonly requests: readonly (readonly [string, Nanos])[];
  /** In the order in which they are dropped. */
  readonly preferences: readonly Preference[];
  /** Constraints that could rule out any pool, depending on where other pods are. */
  readonly undecidable: readonly string[];
  /** Constraints that are not judged either, but that a new node usually meets. */
  readonly unjudged: readonly string[];
}

type Affinity = Unchecked<api.V1Affinity> | null | undefined;
type Spread = Unchecked<api.V1TopologySpreadConstraint>;
type Weighted = Unchecked<{ weight: number }>;

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

export function readNeeds(pod: Pod): PodNeeds {
  const affinity = pod.spec?.affinity;
  const terms = requiredTermsOf(pod);
  const spread = itemsOf(pod.spec?.topologySpreadConstraints);
  const spreadKeys = spread.filter((constraint) => !isSoft(constraint)).map(topologyKeyOf);
  const together = itemsOf(affinity?.podAffinity?.[REQUIRED]).map(topologyKeyOf);
  const apart = itemsOf(affinity?.podAntiAffinity?.[REQUIRED]).map(topologyKeyOf);
  const titled = (title: string, keys: readonly string[]): string[] =>
    [...new Set(keys)].map((key) => `${title} by ${key}`);
  return {
    nodeSelector: nodeSelectorOf(pod),
    terms: terms.length > 0 ? terms.filter((term) => !isEmptyTerm(term)).map(flatten) : undefined,
    spreadKeys,
    tolerations: tolerationsOf(pod),
    requests: [...podRequests(pod)].filter(([, amount]) => amount > 0n),
    preferences: [
      ...podPreferences(affinity, 'podAffinity'),
      ...podPreferences(affinity, 'podAntiAffinity'),
      ...nodePreferences(affinity),
      ...spreadPreferences(spread),
    ],
    undecidable: [
      ...titled('required pod affinity', together),
      ...titled(
        'required pod anti-affinity',
        apart.filter((key) => key !== HOSTNAME),
      ),
    ],
    unjudged: [
      ...titled('required pod anti-affinity', apart.includes(HOSTNAME) ? [HOSTNAME] : []),
      ...titled('required spread', spreadKeys),
      ...(itemsOf(pod.spec?.resourceClaims).length > 0 ? ['resource claims'] : []),
    ],
  };
}

export function exists(key: string): NodeRequirement {
  return { key, operator: 'Exists', values: [] };
}

function flatten({ expressions, fields }: NodeSelectorTerm): Requirements {
  return [...expressions, ...fields.map((field) => ({ ...field, key: NODE_NAME }))];
}

function podPreferences(
  affinity: Affinity,
  field: 'podAffinity' | 'podAntiAffinity',
): Preference[] {
  const attracts = field === 'podAffinity';
  return heaviestFirst(itemsOf(affinity?.[field]?.[PREFERRED])).map((term) => {
    const key = topologyKeyOf(term.podAffinityTerm);
    return {
      type: 'placement',
      title: `preferred pod ${attracts ? 'affinity' : 'anti-affinity'} by ${key} (weight ${weightOf(term)})`,
      requirements: attracts ? [exists(key)] : [],
    };
  });
}

function nodePreferences(affinity: Affinity): Preference[] {
  return heaviestFirst(itemsOf(affinity?.nodeAffinity?.[PREFERRED]))
    .filter((term) => !isLoadAwareTerm(term))
    .map((term): Preference => ({
      type: 'node',
      title: `preferred node affinity (weight ${weightOf(term)})`,
      requirements: flatten(readTerm(term.preference)),
    }))
    .filter(({ requirements }) => requirements.length > 0);
}

/** Karpenter drops the first soft constraint, and moves the list's last entry into its place. */
function spreadPreferences(constraints: readonly Spread[]): Preference[] {
  const left = [...constraints];
  const keys: string[] = [];
  for (let index = 0; index < left.length; index++) {
    while (isSoft(left[index])) {
      keys.push(topologyKeyOf(left[index]));
      left.copyWithin(index, -1).pop();
    }
  }
  return keys.map((key) => ({
    type: 'placement',
    title: `preferred spread by ${key}`,
    requirements: [exists(key)],
  }));
}

function heaviestFirst<T extends Weighted>(terms: readonly T[]): T[] {
  return terms.toSorted((left, right) => weightOf(right) - weightOf(left));
}

function weightOf(term: Weighted): number {
  return asNumber(term.weight) ?? 0;
}

function isSoft(constraint: Spread | undefined): boolean {
  return asString(constraint?.whenUnsatisfiable) === 'ScheduleAnyway';
}

function topologyKeyOf(constraint: Unchecked<{ topologyKey: string }> | null | undefined): string {
  return asString(constraint?.topologyKey) ?? '';
}

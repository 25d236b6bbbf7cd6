import { arrayAt, numberAt, stringAt, valueAt, type Json } from '../../kube/json.js';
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
import { podRequests } from '../../kube/pod-requests.js';
import type { Nanos } from '../../kube/quantity.js';
import { tolerationsOf, type Toleration } from '../../kube/tolerations.js';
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

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

export function readNeeds(pod: unknown): PodNeeds {
  const affinity = valueAt(pod, 'spec', 'affinity');
  const terms = requiredTermsOf(pod);
  const spread = arrayAt(pod, 'spec', 'topologySpreadConstraints');
  const spreadKeys = spread.filter((constraint) => !isSoft(constraint)).map(topologyKeyOf);
  const together = arrayAt(affinity, 'podAffinity', REQUIRED).map(topologyKeyOf);
  const apart = arrayAt(affinity, 'podAntiAffinity', REQUIRED).map(topologyKeyOf);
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
      ...(arrayAt(pod, 'spec', 'resourceClaims').length > 0 ? ['resource claims'] : []),
    ],
  };
}

export function exists(key: string): NodeRequirement {
  return { key, operator: 'Exists', values: [] };
}

function flatten({ expressions, fields }: NodeSelectorTerm): Requirements {
  return [...expressions, ...fields.map((field) => ({ ...field, key: NODE_NAME }))];
}

function podPreferences(affinity: unknown, field: 'podAffinity' | 'podAntiAffinity'): Preference[] {
  const attracts = field === 'podAffinity';
  return heaviestFirst(arrayAt(affinity, field, PREFERRED)).map((term) => {
    const key = topologyKeyOf(valueAt(term, 'podAffinityTerm'));
    return {
      type: 'placement',
      title: `preferred pod ${attracts ? 'affinity' : 'anti-affinity'} by ${key} (weight ${weightOf(term)})`,
      requirements: attracts ? [exists(key)] : [],
    };
  });
}

function nodePreferences(affinity: unknown): Preference[] {
  return heaviestFirst(arrayAt(affinity, 'nodeAffinity', PREFERRED))
    .filter((term) => !isLoadAwareTerm(term))
    .map((term): Preference => ({
      type: 'node',
      title: `preferred node affinity (weight ${weightOf(term)})`,
      requirements: flatten(readTerm(valueAt(term, 'preference'))),
    }))
    .filter(({ requirements }) => requirements.length > 0);
}

/** Karpenter drops the first soft constraint, and moves the list's last entry into its place. */
function spreadPreferences(constraints: readonly Json[]): Preference[] {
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

function heaviestFirst(terms: readonly Json[]): Json[] {
  return terms.toSorted((left, right) => weightOf(right) - weightOf(left));
}

function weightOf(term: Json): number {
  return numberAt(term, 'weight') ?? 0;
}

function isSoft(constraint: unknown): boolean {
  return stringAt(constraint, 'whenUnsatisfiable') === 'ScheduleAnyway';
}

function topologyKeyOf(constraint: unknown): string {
  return stringAt(constraint, 'topologyKey') ?? '';
}

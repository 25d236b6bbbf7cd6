import type * as api from '@kubernetes/client-node';
import { creationTimeOf } from '../../../kube/metadata.js';
import {
  isEmptyTerm,
  nodeSelectorOf,
  readTerm,
  requiredTermsOf,
  type NodeRequirement,
  type NodeSelectorTerm,
  type Requirements,
} from '../../../kube/node-selector.js';
import type { Pod } from '../../../kube/objects.js';
import { hardSpreadOf, isSoft, type SpreadConstraint } from '../../../kube/spread.js';
import { tolerationsOf, type Toleration } from '../../../kube/tolerations.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { isLoadAwareTerm } from '../../load-aware-term.js';
import { HOSTNAME, NODE_NAME } from '../labels.js';
import { footprintOf, type Footprint } from './footprint.js';

export interface Preference {
  /** `placement` depends on other pods too, so only the label that it needs can be judged. */
  readonly type: 'node' | 'placement';
  /** For a node preference, the rest of the text comes from its requirements. */
  readonly title: string;
  readonly requirements: Requirements;
}

/** Everything that a pod asks of a node, as plain data. */
export interface PodNeeds extends Footprint {
  readonly nodeSelector: Requirements;
  /** Undefined without required node affinity. Empty terms match no node, and are left out. */
  readonly terms: readonly Requirements[] | undefined;
  readonly spread: readonly SpreadConstraint[];
  /** By the API server's clock. A manifest is newer than everything. */
  readonly createdAt: number;
  readonly tolerations: readonly Toleration[];
  /** In the order in which they are dropped. */
  readonly preferences: readonly Preference[];
  /** Constraints that could rule out any pool, depending on other pods or on device drivers. */
  readonly undecidable: readonly string[];
}

type Affinity = Unchecked<api.V1Affinity> | null | undefined;
type Weighted = Unchecked<{ weight: number }>;

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

export function readNeeds(pod: Pod): PodNeeds {
  const affinity = pod.spec?.affinity;
  const terms = requiredTermsOf(pod);
  const together = itemsOf(affinity?.podAffinity?.[REQUIRED]).map(topologyKeyOf);
  const apart = itemsOf(affinity?.podAntiAffinity?.[REQUIRED]);
  const titled = (title: string, keys: readonly string[]): string[] =>
    [...new Set(keys)].map((key) => `${title} by ${key}`);
  return {
    nodeSelector: nodeSelectorOf(pod),
    terms: terms.length > 0 ? terms.filter((term) => !isEmptyTerm(term)).map(flatten) : undefined,
    spread: hardSpreadOf(pod),
    createdAt: creationTimeOf(pod) || Infinity,
    tolerations: tolerationsOf(pod),
    preferences: [
      ...podPreferences(affinity, 'podAffinity'),
      ...podPreferences(affinity, 'podAntiAffinity'),
      ...nodePreferences(affinity),
      ...spreadPreferences(pod),
    ],
    undecidable: [
      ...titled('required pod affinity', together),
      ...titled(
        'required pod anti-affinity',
        apart.map(topologyKeyOf).filter((key) => key !== HOSTNAME),
      ),
      ...(itemsOf(pod.spec?.resourceClaims).length > 0 ? ['resource claims'] : []),
    ],
    ...footprintOf(pod),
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
function spreadPreferences(pod: Pod): Preference[] {
  const left = [...itemsOf(pod.spec?.topologySpreadConstraints)];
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

function topologyKeyOf(constraint: Unchecked<{ topologyKey: string }> | null | undefined): string {
  return asString(constraint?.topologyKey) ?? '';
}

import type * as api from '@kubernetes/client-node';
import type { StringMap } from './json.js';
import type { Pod } from './objects.js';
import {
  asString,
  asStringMap,
  asStrings,
  itemsOf,
  type Unchecked,
  type UncheckedList,
} from './unchecked.js';

export interface NodeRequirement {
  readonly key: string;
  /** In, NotIn, Exists, DoesNotExist, Gt or Lt. */
  readonly operator: string;
  readonly values: readonly string[];
}

/** Requirements on a node's labels that must all hold. With none, every node matches. */
export type Requirements = readonly NodeRequirement[];

export interface NodeSelectorTerm {
  readonly expressions: Requirements;
  /** `matchFields`, whose only valid key is `metadata.name`. */
  readonly fields: Requirements;
}

export const REQUIRED_TERMS_PATH = [
  'spec',
  'affinity',
  'nodeAffinity',
  'requiredDuringSchedulingIgnoredDuringExecution',
  'nodeSelectorTerms',
] as const;

export const PREFERRED_TERMS_PATH = [
  'spec',
  'affinity',
  'nodeAffinity',
  'preferredDuringSchedulingIgnoredDuringExecution',
] as const;

export function readRequirements(
  list: UncheckedList<api.V1NodeSelectorRequirement> | undefined,
): Requirements {
  return itemsOf(list).map((entry) => ({
    key: asString(entry.key) ?? '',
    operator: asString(entry.operator) ?? '',
    values: asStrings(entry.values),
  }));
}

export function readTerm(
  term: Unchecked<api.V1NodeSelectorTerm> | null | undefined,
): NodeSelectorTerm {
  return {
    expressions: readRequirements(term?.matchExpressions),
    fields: readRequirements(term?.matchFields),
  };
}

/** Kubernetes gives an empty term no node at all, where one might expect every node. */
export function isEmptyTerm({ expressions, fields }: NodeSelectorTerm): boolean {
  return expressions.length === 0 && fields.length === 0;
}

/** A pod's alternatives, in order. There are none if it has no required node affinity. */
export function requiredTermsOf(pod: Pod): NodeSelectorTerm[] {
  return itemsOf(requiredAffinityOf(pod)?.nodeSelectorTerms).map(readTerm);
}

export function requiredAffinityOf(pod: Pod): Unchecked<api.V1NodeSelector> | undefined {
  return (
    pod.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? undefined
  );
}

export function preferredTermsOf(pod: Pod): readonly Unchecked<api.V1PreferredSchedulingTerm>[] {
  return itemsOf(pod.spec?.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution);
}

/** `spec.nodeSelector`, which holds whichever term is chosen. */
export function nodeSelectorOf(pod: Pod): Requirements {
  return labelRequirements(asStringMap(pod.spec?.nodeSelector));
}

export function labelRequirements(labels: StringMap): Requirements {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

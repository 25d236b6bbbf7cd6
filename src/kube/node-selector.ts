import { arrayAt, stringAt, stringMapAt, stringsAt, type Path } from './json.js';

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

export const REQUIRED_TERMS_PATH: Path = [
  'spec',
  'affinity',
  'nodeAffinity',
  'requiredDuringSchedulingIgnoredDuringExecution',
  'nodeSelectorTerms',
];

/** Reads the list of `{key, operator, values}` at `path`. */
export function readRequirements(root: unknown, ...path: Path): Requirements {
  return arrayAt(root, ...path).map((entry) => ({
    key: stringAt(entry, 'key') ?? '',
    operator: stringAt(entry, 'operator') ?? '',
    values: stringsAt(entry, 'values'),
  }));
}

export function readTerm(term: unknown): NodeSelectorTerm {
  return {
    expressions: readRequirements(term, 'matchExpressions'),
    fields: readRequirements(term, 'matchFields'),
  };
}

/** Kubernetes gives an empty term no node at all, where one might expect every node. */
export function isEmptyTerm({ expressions, fields }: NodeSelectorTerm): boolean {
  return expressions.length === 0 && fields.length === 0;
}

/** A pod's alternatives, in order. There are none if it has no required node affinity. */
export function requiredTermsOf(pod: unknown): NodeSelectorTerm[] {
  return arrayAt(pod, ...REQUIRED_TERMS_PATH).map(readTerm);
}

/** `spec.nodeSelector`, which holds whichever term is chosen. */
export function nodeSelectorOf(pod: unknown): Requirements {
  return Object.entries(stringMapAt(pod, ['spec', 'nodeSelector'])).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
}

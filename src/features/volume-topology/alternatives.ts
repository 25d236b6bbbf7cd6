import { labelSetsOf, unsatisfiableKey } from '../../kube/label-sets.js';
import type { NodeRequirement, Requirements } from '../../kube/node-selector.js';
import { ANYWHERE, type VolumeTerms } from '../../kube/storage.js';
import { groupBy } from '../../runtime/group-by.js';

/** Bounds the work for one request. It is well above maxTerms, because most combinations merge or contradict. */
const MAX_PRODUCTS = 1024;

/**
 * The alternatives that satisfy every volume: none if the volumes contradict each other, and
 * undefined if there are too many to work out.
 */
export function intersect(volumes: readonly VolumeTerms[]): VolumeTerms | undefined {
  let combined = simplify(volumes[0] ?? ANYWHERE);
  if (combined.length > MAX_PRODUCTS) return undefined;
  for (const volume of volumes.slice(1)) {
    const terms = simplify(volume);
    if (combined.length * terms.length > MAX_PRODUCTS) return undefined;
    combined = simplify(combined.flatMap((left) => terms.map((right) => [...left, ...right])));
  }
  return combined;
}

/** The same nodes in fewer terms. */
export function simplify(terms: VolumeTerms): VolumeTerms {
  const possible = terms
    .filter((term) => unsatisfiableKey(labelSetsOf(term)) === undefined)
    .map(normalize);
  if (possible.length <= 1) return possible;
  let folded = [...new Map(possible.map((term) => [signatureOf(term), term])).values()];
  const keys = new Set(folded.flat().map(({ key }) => key));
  for (let before = Infinity; folded.length > 1 && folded.length < before;) {
    before = folded.length;
    for (const key of keys) folded = foldOn(key, folded);
  }
  return folded;
}

/** Joins the terms that differ only in which values `key` is In. */
function foldOn(key: string, terms: VolumeTerms): Requirements[] {
  const isList = (entry: NodeRequirement): boolean => entry.key === key && entry.operator === 'In';
  const restOf = (term: Requirements = []): Requirements => term.filter((entry) => !isList(entry));
  return [...groupBy(terms, (term) => signatureOf(restOf(term))).values()].map((alike) => {
    const [rest, lists] = [restOf(alike[0]), alike.map((term) => term.find(isList))];
    // A term that does not limit the key already matches every node that the others do.
    if (lists.includes(undefined)) return rest;
    const values = lists.flatMap((list) => list?.values ?? []);
    return normalize([...rest, { key, operator: 'In', values }]);
  });
}

/** The same meaning in a fixed order, with a key that has an In reduced to that one requirement. */
function normalize(term: Requirements): Requirements {
  const sets = labelSetsOf(term);
  const listedKeys = new Set(
    term.filter(({ operator }) => operator === 'In').map(({ key }) => key),
  );
  const lists = [...sets].flatMap(([key, set]) =>
    listedKeys.has(key) && 'only' in set
      ? [{ key, operator: 'In', values: [...set.only].sort() }]
      : [],
  );
  const reduced = [...lists, ...term.filter(({ key }) => !listedKeys.has(key))];
  // The usual term has one requirement, which needs no signature to be in order.
  if (reduced.length <= 1) return reduced;
  const bySignature = new Map(reduced.map((entry) => [signatureOf([entry]), entry]));
  return [...bySignature].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
}

function signatureOf(term: Requirements): string {
  return JSON.stringify(term.map(({ key, operator, values }) => [key, operator, values]));
}

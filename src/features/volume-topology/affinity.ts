import type * as api from '@kubernetes/client-node';
import { append, type Edit } from '../../admission/patch.js';
import type { JsonObject } from '../../kube/json.js';
import {
  combine,
  isCompatible,
  labelSetsOf,
  unsatisfiableKey,
  type LabelSets,
} from '../../kube/label-sets.js';
import {
  isEmptyTerm,
  nodeSelectorOf,
  readTerm,
  REQUIRED_TERMS_PATH,
  requiredAffinityOf,
  type NodeRequirement,
  type Requirements,
} from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import type { VolumeTerms } from '../../kube/storage.js';
import { itemsOf, type Unchecked } from '../../kube/unchecked.js';
import { ANYTHING, isSubset, valueSetOf } from '../../kube/value-set.js';
import { intersect } from './alternatives.js';
import type { Additions } from './own-terms.js';

export type NarrowingFailure =
  'volumes-conflict' | 'pod-conflicts' | 'too-many-terms' | 'too-large';

/** Each alternative after the first copies one of the pod's terms, and a pod too large for etcd is refused. */
export const MAX_COPIED_BYTES = 64 * 1024;

type Term = Unchecked<api.V1NodeSelectorTerm>;

/** What one of the pod's terms turns into: one term for each entry of `additions`. */
interface Expansion {
  readonly additions: VolumeTerms;
  readonly viable: boolean;
}

export interface Narrowing {
  readonly edits: readonly Edit[];
  readonly additions: Additions;
}

/** ANDs the volumes into each of the pod's required terms. There are no edits if it implies them already. */
export function narrowAffinity(
  pod: Pod,
  volumes: readonly VolumeTerms[],
  maxTerms: number,
): Narrowing | NarrowingFailure {
  const alternatives = intersect(volumes);
  const affinity = requiredAffinityOf(pod);
  const ownTerms = itemsOf(affinity?.nodeSelectorTerms);
  if (alternatives === undefined || ownTerms.length > maxTerms) return 'too-many-terms';
  if (alternatives.length === 0) return 'volumes-conflict';

  const selector = labelSetsOf(nodeSelectorOf(pod));
  const expansions =
    affinity !== undefined
      ? ownTerms.map(readTerm).map((term) =>
          // An empty term matches no node, so filling it in would widen the pod.
          isEmptyTerm(term)
            ? { additions: [[]], viable: false }
            : expand(combine(selector, labelSetsOf(term.expressions)), alternatives),
        )
      : [expand(selector, alternatives)];
  if (!expansions.some(({ viable }) => viable)) return 'pod-conflicts';
  if (expansions.flatMap(({ additions }) => additions).length > maxTerms) return 'too-many-terms';
  if (copiedBytes(ownTerms, expansions) > MAX_COPIED_BYTES) return 'too-large';
  return {
    edits: editsFor(ownTerms, expansions),
    additions: {
      own: ownTerms.length,
      added: [
        ...expansions.map(({ additions: [first = []] }) => first),
        ...expansions.flatMap(({ additions }) => additions.slice(1)),
      ],
    },
  };
}

function expand(given: LabelSets, alternatives: VolumeTerms): Expansion {
  const unmet = (alternative: Requirements): Requirements =>
    alternative.filter(
      (wanted) => !isSubset(given.get(wanted.key) ?? ANYTHING, valueSetOf(wanted)),
    );
  const viable =
    unsatisfiableKey(given) === undefined
      ? alternatives.filter((alternative) => isCompatible(given, labelSetsOf(alternative)))
      : [];
  // If every alternative contradicts the user's term, adding any one makes the term match no node.
  const additions = (viable.length > 0 ? viable : alternatives.slice(0, 1)).map(unmet);
  return {
    additions: additions.some((addition) => addition.length === 0) ? [[]] : additions,
    viable: viable.length > 0,
  };
}

function copiedBytes(ownTerms: readonly Term[], expansions: readonly Expansion[]): number {
  let bytes = 0;
  for (const [index, { additions }] of expansions.entries()) {
    if (additions.length > 1)
      bytes += (additions.length - 1) * JSON.stringify(readTerm(ownTerms[index])).length;
  }
  return bytes;
}

/** A term's first alternative is added in place, and each further one goes to a copy at the end. */
function editsFor(ownTerms: readonly Term[], expansions: readonly Expansion[]): Edit[] {
  const inPlace = expansions.flatMap(({ additions: [first = []] }, index) =>
    first.map((entry) =>
      append([...REQUIRED_TERMS_PATH, index, 'matchExpressions'], toJson(entry)),
    ),
  );
  const copies = expansions.flatMap(({ additions }, index) =>
    additions.slice(1).map((addition) =>
      append(REQUIRED_TERMS_PATH, {
        ...ownTerms[index],
        matchExpressions: [...itemsOf(ownTerms[index]?.matchExpressions), ...addition.map(toJson)],
      }),
    ),
  );
  return [...inPlace, ...copies];
}

function toJson({ key, operator, values }: NodeRequirement): JsonObject {
  return values.length > 0 ? { key, operator, values } : { key, operator };
}

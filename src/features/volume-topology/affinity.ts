import { append, type Edit } from '../../admission/patch.js';
import { arrayAt, objectAt, valueAt, type Json, type JsonObject } from '../../kube/json.js';
import {
  isEmptyTerm,
  nodeSelectorOf,
  readTerm,
  REQUIRED_TERMS_PATH,
  type NodeRequirement,
  type Requirements,
} from '../../kube/node-selector.js';
import type { VolumeTerms } from '../../kube/storage.js';
import { intersect } from './alternatives.js';
import { implies, isSatisfiable } from './requirements.js';

export type Obstacle = 'volumes-conflict' | 'pod-conflicts' | 'too-many-terms';

/** What one of the pod's terms turns into: one term for each entry of `additions`. */
interface Expansion {
  readonly additions: VolumeTerms;
  readonly viable: boolean;
}

/** ANDs the volumes into each of the pod's required terms. There are no edits if it implies them already. */
export function narrowAffinity(
  pod: JsonObject,
  volumes: readonly VolumeTerms[],
  maxTerms: number,
): readonly Edit[] | Obstacle {
  const alternatives = intersect(volumes);
  const ownTerms = arrayAt(pod, ...REQUIRED_TERMS_PATH);
  if (alternatives === undefined || ownTerms.length > maxTerms) return 'too-many-terms';
  if (alternatives.length === 0) return 'volumes-conflict';

  const selector = nodeSelectorOf(pod);
  const hasAffinity = (valueAt(pod, ...REQUIRED_TERMS_PATH.slice(0, -1)) ?? null) !== null;
  const expansions = hasAffinity
    ? ownTerms.map(readTerm).map((term) =>
        // An empty term matches no node, so filling it in would widen the pod.
        isEmptyTerm(term)
          ? { additions: [[]], viable: false }
          : expand([...selector, ...term.expressions], alternatives),
      )
    : [expand(selector, alternatives)];
  if (!expansions.some(({ viable }) => viable)) return 'pod-conflicts';
  if (expansions.flatMap(({ additions }) => additions).length > maxTerms) return 'too-many-terms';
  return editsFor(ownTerms, expansions);
}

function expand(given: Requirements, alternatives: VolumeTerms): Expansion {
  const unmet = (alternative: Requirements): Requirements =>
    alternative.filter((wanted) => !implies(given, wanted));
  const viable = alternatives.filter((alternative) => isSatisfiable([...given, ...alternative]));
  // The user's term stays even if every alternative contradicts it, and any one of them closes it.
  const additions = (viable.length > 0 ? viable : alternatives.slice(0, 1)).map(unmet);
  return {
    additions: additions.some((addition) => addition.length === 0) ? [[]] : additions,
    viable: viable.length > 0,
  };
}

/** A term's first alternative is added in place, and each further one goes to a copy at the end. */
function editsFor(ownTerms: readonly Json[], expansions: readonly Expansion[]): Edit[] {
  const inPlace = expansions.flatMap(({ additions: [first = []] }, index) =>
    first.map((entry) =>
      append([...REQUIRED_TERMS_PATH, index, 'matchExpressions'], toJson(entry)),
    ),
  );
  const copies = expansions.flatMap(({ additions }, index) =>
    additions.slice(1).map((addition) =>
      append(REQUIRED_TERMS_PATH, {
        ...objectAt(ownTerms, index),
        matchExpressions: [
          ...arrayAt(ownTerms, index, 'matchExpressions'),
          ...addition.map(toJson),
        ],
      }),
    ),
  );
  return [...inPlace, ...copies];
}

function toJson({ key, operator, values }: NodeRequirement): JsonObject {
  return values.length > 0 ? { key, operator, values } : { key, operator };
}

/** Tells the requirements that Berth added to a pod from the user's, so that a copy can lose them. */

import * as z from 'zod';
import { remove, type Edit } from '../../admission/patch.js';
import { jsonEqual, parseObject } from '../../kube/json.js';
import { annotationOf } from '../../kube/metadata.js';
import {
  isEmptyTerm,
  REQUIRED_TERMS_PATH,
  requiredTermsOf,
  type NodeSelectorTerm,
  type Requirements,
} from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { asMap } from '../../kube/unchecked.js';
import { PINNED_TERMS_ANNOTATION } from './keys.js';
import { MAX_TERMS } from './settings.js';

export interface Additions {
  /** How many required terms the pod came with. Any after those are Berth's own. */
  readonly own: number;
  /** For each term, in order, the requirements that Berth added to it. */
  readonly added: readonly Requirements[];
}

/** Users can edit the annotation, so its size is limited. A real pin has one requirement or so for each topology key. */
const MAX_ADDED_TO_A_TERM = 32;

const requirement = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()),
});
const additionsSchema = z.object({
  own: z.number(),
  added: z.array(z.array(requirement).max(MAX_ADDED_TO_A_TERM)).max(MAX_TERMS),
});

/** Without a record that can be read, every requirement counts as the user's. */
export function recordedAdditions(pod: Pod): Additions | undefined {
  const text = annotationOf(pod, PINNED_TERMS_ANNOTATION);
  return text === undefined ? undefined : additionsSchema.safeParse(parseObject(text)).data;
}

/** Whether the pod's terms still have all that was added to them. */
export function isIntact(pod: Pod, additions: Additions): boolean {
  const terms = requiredTermsOf(pod);
  return additions.added.every((added, index) => !positionsOf(added, terms[index]).includes(-1));
}

/** The edits that leave the user's requirements, and those that other webhooks have added since. */
export function removeAdditions(pod: Pod, { own, added }: Additions): Edit[] {
  const terms = requiredTermsOf(pod);
  const kept = new Set<string>();
  const edits: Edit[] = [];
  for (const [index, term] of terms.entries()) {
    const positions = positionsOf(added[index] ?? [], term).filter((at) => at >= 0);
    const expressions = term.expressions.filter((_entry, at) => !positions.includes(at));
    const rest = { expressions, fields: term.fields };
    const signature = JSON.stringify(rest);
    // Berth made this term, from nothing or as a copy of an earlier one.
    if (positions.length > 0 && (isEmptyTerm(rest) || (index >= own && kept.has(signature)))) {
      edits.push(remove([...REQUIRED_TERMS_PATH, index]));
      continue;
    }
    kept.add(signature);
    for (const at of positions.toSorted((a, b) => a - b))
      edits.push(remove([...REQUIRED_TERMS_PATH, index, 'matchExpressions', at]));
  }
  // Last first, because each removal moves the items after it.
  return terms.length > 0 && kept.size === 0 ? [removeRequiredAffinity(pod)] : edits.reverse();
}

/** -1 for a requirement that the user has changed or taken out. */
function positionsOf(added: Requirements, term: NodeSelectorTerm | undefined): number[] {
  const positions = added.map(
    (entry) => term?.expressions.findLastIndex((each) => jsonEqual(each, entry)) ?? -1,
  );
  return [...new Set(positions)];
}

/** The API server refuses an empty list of terms, so this removes the list, and any parent left empty. */
function removeRequiredAffinity(pod: Pod): Edit {
  const affinity = pod.spec?.affinity;
  if (Object.keys(asMap(affinity?.nodeAffinity)).length > 1)
    return remove([
      'spec',
      'affinity',
      'nodeAffinity',
      'requiredDuringSchedulingIgnoredDuringExecution',
    ]);
  const hasOthers = Object.keys(asMap(affinity)).length > 1;
  return remove(hasOthers ? ['spec', 'affinity', 'nodeAffinity'] : ['spec', 'affinity']);
}

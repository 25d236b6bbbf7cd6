import type * as api from '@kubernetes/client-node';
import type { BerthKey } from '../kube/berth-keys.js';
import { asString, itemsOf, type Unchecked } from '../kube/unchecked.js';

/**
 * Marks the preferred node-affinity terms that load-aware placement adds, so that nothing takes them for
 * the user's own. No node has this label, so the requirement always holds.
 */
export const LOAD_AWARE_MARKER = {
  key: 'berth.dev/load-aware' satisfies BerthKey,
  operator: 'DoesNotExist',
} as const;

export function isLoadAwareTerm(term: Unchecked<api.V1PreferredSchedulingTerm>): boolean {
  return itemsOf(term.preference?.matchExpressions).some(
    (expression) => asString(expression.key) === LOAD_AWARE_MARKER.key,
  );
}

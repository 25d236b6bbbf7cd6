import { arrayAt, stringAt } from './json.js';

/**
 * Marks the preferred node-affinity term that load-aware placement adds, so that nothing takes it for
 * the user's own. No node has this label, so the requirement always holds.
 */
export const LOAD_AWARE_MARKER = { key: 'berth.dev/load-aware', operator: 'DoesNotExist' } as const;

/** `term` is an item of `preferredDuringSchedulingIgnoredDuringExecution`. */
export function isLoadAwareTerm(term: unknown): boolean {
  return arrayAt(term, 'preference', 'matchExpressions').some(
    (expression) => stringAt(expression, 'key') === LOAD_AWARE_MARKER.key,
  );
}

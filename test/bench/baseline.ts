/** `--baseline` names another checkout, whose build and chart run in the same rounds as this one's. */
import { join } from 'node:path';
import { ROOT } from '../support/scratch.js';
import { interleaved } from './load.js';

export const mainOf = (checkout) => join(checkout, 'dist', 'main.js');

/**
 * Calls `measure(checkout)` for this build and the baseline in turns. `own(key)` is then this build's median
 * of that figure, and `against(name, key)` is a list with its ratio to the baseline's, or an empty one.
 */
export async function inTurns(rounds, baseline, measure, options) {
  const contenders = {
    own: () => measure(ROOT),
    ...(baseline && { old: () => measure(baseline) }),
  };
  const typical = await interleaved(rounds, contenders, options);
  return {
    own: (key) => typical(({ own }) => own[key]),
    against: (name, key) =>
      baseline ? [{ name, value: typical(({ own, old }) => own[key] / old[key]).toFixed(2) }] : [],
  };
}

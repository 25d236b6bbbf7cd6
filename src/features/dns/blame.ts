import type { Change, Zone } from './provider.js';
import type { Rejections } from './rejections.js';

/**
 * Finds out whether the names that were just rejected are at fault, or the zone. A server gives the
 * same answer to one tenant's bad name as to a key that may change nothing, and takes an empty update
 * in both cases. So a published name is written again as it is. With none, the zone keeps the blame.
 */
export async function assignBlame(
  zone: Zone,
  rejections: Rejections,
  sent: readonly Change[],
): Promise<void> {
  const names = sent.map(({ name }) => name);
  const doubted = new Set(names.filter((name) => rejections.isInDoubt(name)));
  if (doubted.size === 0) return;
  // A watch may not show the changes that were just made, and a rewrite would undo them.
  const justSent = new Set(names);
  const intact = [...zone.owned].filter(
    ([name, { sets, types }]) =>
      !justSent.has(name) &&
      !rejections.has(name) &&
      sets.length > 0 &&
      sets.length === types.length,
  );
  // At random, because repeated writes to one DNSEndpoint are held.
  const chosen = intact[Math.floor(Math.random() * intact.length)];
  if (chosen === undefined) return;
  const [name, before] = chosen;
  const after = { namespace: before.namespace, sets: before.sets };
  for await (const [, rejection] of zone.apply([{ name, before, after }])) {
    if (rejection === undefined) rejections.blameNames(doubted);
  }
}

import { createHash } from 'node:crypto';

/**
 * The wait until a node's next turn. Its place in the interval follows from its name, so writes are
 * spread evenly, and a new leader keeps the old one's rhythm.
 */
export function untilNextTurn(node: string, intervalMs: number, now: number): number {
  const place = createHash('sha256').update(node).digest().readUInt32BE() / 2 ** 32;
  return intervalMs - ((now + Math.floor(place * intervalMs)) % intervalMs);
}

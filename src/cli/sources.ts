import type { Inspection } from '../installation/inspection.js';
import { groupBy } from '../runtime/group-by.js';
import { summarise } from '../runtime/summarise.js';
import { notify } from './terminal.js';

/**
 * Tells a tenant where the answer came from, and calls `onUnobserved` if some of it could not be had.
 * With a `feature`, the others do not count. Returns whether the answer is complete.
 */
export function reportSources(
  { tenant }: Inspection,
  onUnobserved: () => void,
  feature?: string,
): boolean {
  const notes = (tenant?.notes() ?? []).filter(
    (note) => note.feature === (feature ?? note.feature),
  );
  for (const [text, same] of groupBy(notes, (note) => note.text)) {
    const names = same.flatMap(({ namespace }) => namespace ?? []);
    const where = names.length > 0 ? `namespace ${summarise(names)}: ` : '';
    notify(`${same[0]?.isGap ? 'the answer is incomplete: ' : ''}${where}${text}`);
  }
  const isComplete = !notes.some(({ isGap }) => isGap);
  if (!isComplete) onUnobserved();
  return isComplete;
}

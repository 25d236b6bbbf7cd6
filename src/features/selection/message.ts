import type { Rejection, Selected, Selection } from './select.js';

/** An Event's message may have 1,024 characters. The rest are for saying what was left out. */
const LONGEST_LIST = 900;
const MOST_POOLS_NAMED = 8;

/** The same words for an Event and for `berth explain`. */
export function describeSelection(selection: Selection): string {
  switch (selection.result) {
    case 'pool-selected':
      return describeSelected(selection);
    case 'no-pool-fits':
      return describeRejections(selection.rejections);
    case 'pod-unsatisfiable':
      return `No pool fits, because the pod is unsatisfiable: ${selection.why}.`;
    case 'pool-not-judged': {
      const { why, otherwise } = selection;
      return `${why}, so no pool is selected.${otherwise ? ` Apart from that, ${otherwise.title} fits.` : ''}`;
    }
  }
}

function describeSelected({ pool, narrowed, relaxed, unjudged }: Selected): string {
  const sentence = (lead: string, items: readonly string[]): string =>
    items.length > 0 ? ` ${lead}: ${items.join('; ')}.` : '';
  return (
    `Selected ${pool.title}${narrowed.length > 0 ? `, with ${narrowed.join(' and ')}` : ''}.` +
    (sentence('Relaxed', relaxed) || ' Nothing was relaxed.') +
    sentence('Not judged', unjudged)
  );
}

/** Pools with the same reason share it, so that many of them still fit in one Event. */
function describeRejections(rejections: readonly Rejection[]): string {
  if (rejections.length === 0)
    return 'No pool fits: there is no NodePool, no Provisioner and nothing in selection.pools.';
  const byReason = new Map<string, string[]>();
  for (const { pool, why } of rejections) {
    const titles = byReason.get(why) ?? [];
    titles.push(pool.title);
    byReason.set(why, titles);
  }
  let list = '';
  let untold = rejections.length;
  for (const [why, titles] of byReason) {
    const entry = `${list && '; '}${nameEach(titles)} ${why}`;
    if (list && list.length + entry.length > LONGEST_LIST) break;
    list += entry;
    untold -= titles.length;
  }
  return `No pool fits: ${list}.${untold > 0 ? ` For ${untold} more, run berth explain.` : ''}`;
}

function nameEach(titles: readonly string[]): string {
  const named = titles.slice(0, MOST_POOLS_NAMED).join(', ');
  const others = titles.length - MOST_POOLS_NAMED;
  return titles.length === 1 ? named : `each of ${named}${others > 0 ? ` and ${others} more` : ''}`;
}

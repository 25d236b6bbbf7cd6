import type { Rejected, Selected, Selection } from './select.js';

/** An Event's message may have 1,024 characters. The rest are for saying what was left out. */
const MAX_LIST_LENGTH = 960;
const MAX_POOLS_NAMED = 8;

/** The same words for an Event and for `berth explain`. */
export function describeSelection(selection: Selection): string {
  switch (selection.result) {
    case 'pool-selected':
      return describeSelected(selection);
    case 'no-pool-fits':
      return describeRejected(selection);
    case 'pod-unsatisfiable':
      return `No pool fits, because the pod is unsatisfiable: ${selection.why}.`;
    case 'not-provisionable':
      return selection.why;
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
function describeRejected({ pools, whyNot }: Rejected): string {
  if (pools.length === 0)
    return 'No pool fits: there is no NodePool, no Provisioner and nothing in selection.pools. Set selection.nodeGroupLabels to learn pools from the Nodes.';
  const byReason = new Map<string, string[]>();
  let length = 0;
  let told = 0;
  for (const pool of pools) {
    const why = whyNot(pool);
    const titles = byReason.get(why) ?? [];
    if (titles.length === 0) length += why.length + 'each of  and 100 more; '.length;
    if (titles.length < MAX_POOLS_NAMED) length += pool.title.length + ', '.length;
    if (told > 0 && length > MAX_LIST_LENGTH) break;
    titles.push(pool.title);
    byReason.set(why, titles);
    told += 1;
  }
  const list = [...byReason].map(([why, titles]) => `${nameEach(titles)} ${why}`).join('; ');
  const rest = told < pools.length ? ` For ${pools.length - told} more, run berth explain.` : '';
  return `No pool fits: ${list}.${rest}`;
}

function nameEach(titles: readonly string[]): string {
  const named = titles.slice(0, MAX_POOLS_NAMED).join(', ');
  const others = titles.length - MAX_POOLS_NAMED;
  return titles.length === 1 ? named : `each of ${named}${others > 0 ? ` and ${others} more` : ''}`;
}

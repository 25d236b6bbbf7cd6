import type { Rejected, Selected, Selection } from './select.js';

/** An Event's message may have 1,024 characters. The rest are for saying what was left out. */
const MAX_LIST_LENGTH = 960;
const MAX_POOLS_NAMED = 8;

/** An Event says what Berth did. */
export const DID = {
  selected: 'Selected',
  relaxed: 'Relaxed',
  nothingRelaxed: 'Nothing was relaxed',
  noneFits: 'No pool fits',
  noneSelected: 'no pool is selected',
};

type Wording = typeof DID;

/** `berth explain` says what it would do. */
export const WOULD: Wording = {
  selected: 'Would select',
  relaxed: 'Would relax',
  nothingRelaxed: 'Nothing would be relaxed',
  noneFits: 'No pool would fit',
  noneSelected: 'no pool would be selected',
};

export function describeSelection(selection: Selection, words: Wording): string {
  switch (selection.result) {
    case 'pool-selected':
      return describeSelected(selection, words);
    case 'no-pool-fits':
      return describeRejected(selection, words);
    case 'pod-unsatisfiable':
      return `${words.noneFits}, because the pod is unsatisfiable: ${selection.why}.`;
    case 'not-provisionable':
      return selection.why;
    case 'pool-not-judged': {
      const { why, otherwise } = selection;
      return `${why}, so ${words.noneSelected}.${otherwise ? ` Apart from that, ${otherwise.title} fits.` : ''}`;
    }
  }
}

function describeSelected({ pool, narrowed, relaxed, unjudged }: Selected, words: Wording): string {
  const sentence = (lead: string, items: readonly string[]): string =>
    items.length > 0 ? ` ${lead}: ${items.join('; ')}.` : '';
  return (
    `${words.selected} ${pool.title}${narrowed.length > 0 ? `, with ${narrowed.join(' and ')}` : ''}.` +
    (sentence(words.relaxed, relaxed) || ` ${words.nothingRelaxed}.`) +
    sentence('Not judged', unjudged)
  );
}

/** Pools with the same reason share it, so that many of them still fit in one Event. */
function describeRejected({ pools, whyNot }: Rejected, words: Wording): string {
  if (pools.length === 0)
    return `${words.noneFits}: there is no NodePool, no Provisioner and nothing in selection.pools. Set selection.nodeGroupLabels to learn pools from the Nodes.`;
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
  return `${words.noneFits}: ${list}.${rest}`;
}

function nameEach(titles: readonly string[]): string {
  const named = titles.slice(0, MAX_POOLS_NAMED).join(', ');
  const others = titles.length - MAX_POOLS_NAMED;
  return titles.length === 1 ? named : `each of ${named}${others > 0 ? ` and ${others} more` : ''}`;
}

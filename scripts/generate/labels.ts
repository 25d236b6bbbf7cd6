import { BERTH_KEYS } from '../../src/kube/berth-keys.js';
import { code, page, prose, table } from './reference.js';

const SECTIONS = {
  user: 'You set these',
  Berth: 'Berth sets these',
  chart: 'The chart sets these',
};

export function labelsPage() {
  return page(
    'Labels and annotations',
    `These are all the keys under \`berth.dev/\`. Berth also uses the keys of other projects, which are on the pages for
[slices](../features/slice.md#what-is-written), [enrichment](../features/enrichment.md) and [DNS](../features/dns.md).`,
    ...Object.entries(SECTIONS).flatMap(([setter, title]) => [
      `## ${title}`,
      table(
        ['Key', 'Type', 'On', 'Values', 'Meaning'],
        Object.entries(BERTH_KEYS)
          .filter(([, { setBy }]) => setBy === setter)
          .map(([key, { type, on, values, meaning }]) => [
            code(key),
            type,
            ...[on, values, meaning].map(prose),
          ]),
      ),
    ]),
  );
}

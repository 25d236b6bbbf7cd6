import { ANNOTATIONS, carriersText } from '../../src/features/dns/watchers/external-dns.js';
import { code, table } from './reference.js';

/** docs/features/dns.md, with its table of external-dns's annotations brought up to date. */
export function withAnnotationsTable(page) {
  const rows = [...ANNOTATIONS].map(([name, { on, meaning }]) => [
    code(name),
    carriersText(on) || 'Nothing',
    meaning,
  ]);
  return page.replace(
    /(<!-- Written by .* -->\n)[^]*?(<!-- prettier-ignore-end)/,
    (_all, before, after) =>
      `${before}\n${table(['Annotation', 'Obeyed on', 'Notes'], rows)}\n\n${after}`,
  );
}

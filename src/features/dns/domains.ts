import type { NamespaceFacts } from '../../cluster/namespaces.js';
import { normaliseName, suffixesOf } from './names.js';

export const DOMAINS_ANNOTATION = 'berth.dev/dns-domains';

/**
 * What a namespace may publish: the listed domains and the names below them. `*.example.com` leaves
 * out `example.com` itself. An empty or mistyped list allows nothing, and no list allows all.
 */
export function domainFilter({ annotations }: NamespaceFacts): (name: string) => boolean {
  const text = annotations?.[DOMAINS_ANNOTATION];
  if (text === undefined) return () => true;
  const domains = new Set(text.split(/[\s,]+/).map(normaliseName));
  return (name) =>
    [...suffixesOf(name)].some(
      (suffix) => domains.has(suffix) || (suffix !== name && domains.has(`*.${suffix}`)),
    );
}

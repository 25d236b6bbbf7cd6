import type { Json } from '../kube/json.js';
import type { Webhook } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { splitBundle } from './authority.js';

export function publishedAuthorities(entries: readonly Webhook[]): string[] {
  const bundles = entries.map(({ clientConfig }) => asString(clientConfig?.caBundle) ?? '');
  const texts = bundles.map((bundle) => Buffer.from(bundle, 'base64').toString());
  return [...new Set(texts.flatMap(splitBundle))];
}

/**
 * A JSON Patch that writes `caBundle` and nothing else; empty if every entry has it. Server-side apply
 * would make us a co-owner of each entry, and Helm could then never remove one.
 */
export function bundlePatch(entries: readonly Webhook[], trusted: readonly string[]): Json[] {
  const value = btoa(trusted.join(''));
  return entries.flatMap(({ name, clientConfig }, index) =>
    clientConfig?.caBundle === value
      ? []
      : [
          { op: 'test', path: `/webhooks/${index}/name`, value: name },
          { op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value },
        ],
  );
}

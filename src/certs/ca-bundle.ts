import type { Json } from '../kube/json.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { splitBundle } from './authority.js';

export interface WebhookEntry {
  readonly name: string;
  /** Base64, as stored. */
  readonly caBundle: string;
}

export function entriesOf(configuration: WebhookConfiguration | undefined): WebhookEntry[] {
  return itemsOf(configuration?.webhooks).map((entry) => ({
    name: asString(entry.name) ?? '',
    caBundle: asString(entry.clientConfig?.caBundle) ?? '',
  }));
}

export function publishedAuthorities(entries: readonly WebhookEntry[]): string[] {
  return [
    ...new Set(
      entries.flatMap(({ caBundle }) => splitBundle(Buffer.from(caBundle, 'base64').toString())),
    ),
  ];
}

/**
 * A JSON Patch that writes `caBundle` and nothing else; empty if every entry has it. Server-side apply
 * would make us a co-owner of each entry, and Helm could then never remove one.
 */
export function bundlePatch(entries: readonly WebhookEntry[], trusted: readonly string[]): Json[] {
  const value = btoa(trusted.join(''));
  return entries.flatMap(({ name, caBundle }, index) =>
    caBundle === value
      ? []
      : [
          { op: 'test', path: `/webhooks/${index}/name`, value: name },
          { op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value },
        ],
  );
}

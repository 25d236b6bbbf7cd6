import { formatLabelSelector } from '../kube/label-selector.js';
import type { Key } from '../kube/metadata.js';
import type { Resource } from '../kube/resources.js';
import type { Query } from './source.js';

export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const root = resource.group ? `/apis/${resource.group}` : '/api';
  const scope =
    resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}/${resource.version}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, key: Key): string {
  const path = `${collectionPath(resource, key.namespace)}/${encodeURIComponent(key.name)}`;
  return resource.subresource ? `${path}/${resource.subresource}` : path;
}

/** Names come from users' objects. One like `..` would address another API path, so it counts as absent. */
export function isAddressable(resource: Resource, key: Key): boolean {
  const segments = resource.namespaced ? [key.namespace ?? '', key.name] : [key.name];
  return segments.every((segment) => /^(?!\.\.?$)[^/%\p{Cs}\p{Cc}]{1,253}$/u.test(segment));
}

export function queryPath(query: Query, parameters: Record<string, string>): string {
  const search = new URLSearchParams(parameters);
  if (query.labels?.length) search.set('labelSelector', formatLabelSelector(query.labels));
  if (query.fields?.length) {
    const terms = query.fields.map(
      ({ field, value, negated }) => `${field}${negated ? '!=' : '='}${value}`,
    );
    search.set('fieldSelector', terms.join(','));
  }
  return `${collectionPath(query.resource, query.namespace)}?${search.toString()}`;
}

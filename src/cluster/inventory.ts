import { childOf, isObject, type Json } from '../kube/json.js';
import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { apiVersionOf, isBuiltIn, type Resource } from '../kube/resources.js';
import type { ApiClient } from './api-client.js';
import { selects, type Query } from './source.js';
import { ForbiddenError, hasStatus } from './api-errors.js';

/** Whole objects, read once and not watched. Each has its `apiVersion`, `kind` and namespace. */
export interface Inventory {
  find(resource: Resource, key: Key): Promise<KubeObject | undefined>;
  /** Yields nothing for a custom resource that the cluster does not serve. */
  pages(query: Query): AsyncIterable<readonly KubeObject[]> | Iterable<readonly KubeObject[]>;
}

const MAX_RESTARTS = 10;

export function liveInventory(client: ApiClient, signal?: AbortSignal): Inventory {
  // RBAC answers 403 even for a CRD that is not installed.
  const isAbsent = async (resource: Resource, error: unknown): Promise<boolean> =>
    !isBuiltIn(resource) &&
    (hasStatus(error, 404) ||
      (error instanceof ForbiddenError && !(await client.serves(resource))));
  return {
    find: (resource, key) =>
      client.get(resource, key, { signal, retry: true }).catch(async (error: unknown) => {
        if (await isAbsent(resource, error)) return undefined;
        throw error;
      }),
    async *pages(query) {
      const type = { apiVersion: apiVersionOf(query.resource), kind: query.resource.kind };
      // A continue token expires after some minutes. The list then starts again, past what it has given.
      const given = new Set<string>();
      for (let restarts = 0; ; restarts++) {
        try {
          for await (const { items } of client.pages(query, { signal })) {
            const fresh = items.filter((item) => !given.has(formatKey(identityOf(item))));
            for (const item of fresh) given.add(formatKey(identityOf(item)));
            yield fresh.map((item) => ({ ...item, ...type }));
          }
          return;
        } catch (error) {
          if (await isAbsent(query.resource, error)) return;
          if (!hasStatus(error, 410) || restarts === MAX_RESTARTS) throw error;
        }
      }
    },
  };
}

export async function listAll(inventory: Inventory, query: Query): Promise<KubeObject[]> {
  const pages: (readonly KubeObject[])[] = [];
  for await (const page of inventory.pages(query)) pages.push(page);
  return pages.flat();
}

/**
 * `base` as it would be after `kubectl apply` of `applied`. Fields that a manifest leaves out stay, so
 * a chart's bare Namespace keeps its labels, and its claim stays bound.
 */
export function afterApplying(applied: Inventory, base: Inventory): Inventory {
  const find: Inventory['find'] = async (resource, key) => {
    const [stored, manifest] = [await base.find(resource, key), await applied.find(resource, key)];
    return manifest ? (merge(stored, manifest) as KubeObject) : stored;
  };
  return {
    find,
    async *pages(query) {
      const manifests = await listAll(applied, {
        resource: query.resource,
        namespace: query.namespace,
      });
      const unseen = new Map(
        manifests.map((manifest) => [formatKey(identityOf(manifest)), manifest]),
      );
      for await (const page of base.pages(query)) {
        const merged = page.map((stored) => {
          const key = formatKey(identityOf(stored));
          const manifest = unseen.get(key);
          unseen.delete(key);
          return merge(stored, manifest) as KubeObject;
        });
        yield merged.filter((object) => selects(query, object));
      }
      yield [...unseen.values()].filter((object) => selects(query, object));
    },
  };
}

function merge(stored: Json | undefined, manifest: Json | undefined): Json | undefined {
  if (!isObject(stored) || !isObject(manifest)) return manifest ?? stored;
  const changed = Object.entries(manifest).map(([key, value]): [string, Json | undefined] => [
    key,
    merge(childOf(stored, key), value),
  ]);
  return { ...stored, ...Object.fromEntries(changed) };
}

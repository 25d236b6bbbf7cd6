import type { Json, JsonObject } from '../kube/json.js';
import { identityOf, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { apiVersionOf, type Resource } from '../kube/resources.js';
import { collectionPath, objectPath } from './api-paths.js';
import { ignoreStatus } from './api-errors.js';
import type { ApiRequest, Transport } from './transport.js';
import type { WriteLimiter } from './write-limiter.js';

const JSON_TYPE = 'application/json';
const MERGE_PATCH_TYPE = 'application/merge-patch+json';

/** The right to write. A leader's ends when it can no longer be sure that it holds the Lease. */
export interface WriteGuard {
  readonly signal: AbortSignal;
  /** Throws once the right has ended. It reads the clock, so it is right even if timers were delayed. */
  assertValid(): void;
}

/**
 * Every write to the cluster. Failures are ApiErrors, so test them with `hasStatus`.
 * Include `metadata.uid` in a merge patch, so that it fails if the object was recreated under the
 * same name. Include `metadata.resourceVersion` to get a 409 if anything has changed.
 */
export class Writer {
  readonly #transport: Transport;
  readonly #guard: WriteGuard;
  readonly #limiter: WriteLimiter | undefined;

  constructor(transport: Transport, guard: WriteGuard, limiter?: WriteLimiter) {
    this.#transport = transport;
    this.#guard = guard;
    this.#limiter = limiter;
  }

  create(resource: Resource, object: JsonObject): Promise<KubeObject> {
    const value = { apiVersion: apiVersionOf(resource), kind: resource.kind, ...object };
    const key = identityOf(object);
    const path = collectionPath(resource, key.namespace);
    return this.#limited(resource, key, { method: 'POST', path, body: { type: JSON_TYPE, value } });
  }

  /** A null value removes its key. A status is written on a schedule, and so is not limited. */
  mergePatch(
    resource: Resource,
    key: Key,
    patch: JsonObject,
    subresource?: 'status',
  ): Promise<KubeObject> {
    const path = objectPath(resource, key) + (subresource ? `/${subresource}` : '');
    const body = { type: MERGE_PATCH_TYPE, value: patch };
    const request = { method: 'PATCH', path, body } as const;
    return subresource ? this.#send(request) : this.#limited(resource, key, request);
  }

  /** A merge patch of a `scale` with its own time limit. A dry run passes authorization and admission too. */
  scale(
    resource: Resource,
    key: Key,
    patch: JsonObject,
    { dryRun, timeoutMs }: { readonly dryRun: boolean; readonly timeoutMs: number },
  ): Promise<KubeObject> {
    const path = `${objectPath(resource, key)}/scale${dryRun ? '?dryRun=All' : ''}`;
    const body = { type: MERGE_PATCH_TYPE, value: patch };
    return this.#send({ method: 'PATCH', path, body, timeoutMs });
  }

  jsonPatch(resource: Resource, key: Key, operations: readonly Json[]): Promise<KubeObject> {
    const body = { type: 'application/json-patch+json', value: operations };
    return this.#limited(resource, key, { method: 'PATCH', path: objectPath(resource, key), body });
  }

  /** An object that is already gone counts as deleted. With a `uid`, one that was recreated gives a 409. */
  async delete(resource: Resource, key: Key & { readonly uid?: string }): Promise<void> {
    const body = { type: JSON_TYPE, value: key.uid ? { preconditions: { uid: key.uid } } : {} };
    const request = { method: 'DELETE', path: objectPath(resource, key), body } as const;
    await this.#limited(resource, key, request).catch(ignoreStatus(404));
  }

  async #limited(resource: Resource, key: Key, request: ApiRequest): Promise<KubeObject> {
    const path = objectPath(resource, key);
    this.#limiter?.check(resource.plural, path);
    const result = await this.#send(request);
    this.#limiter?.record(path);
    return result;
  }

  async #send(request: ApiRequest): Promise<KubeObject> {
    this.#guard.assertValid();
    return this.#transport.json({ ...request, signal: this.#guard.signal });
  }
}

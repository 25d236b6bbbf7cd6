import type { Watched } from '../../../cluster/live.js';
import { hasStatus } from '../../../cluster/api-errors.js';
import { WriteHeldError } from '../../../cluster/write-limiter.js';
import type { Writer } from '../../../cluster/writer.js';
import { formatKey, type Key } from '../../../kube/metadata.js';
import { messageOf, UnavailableError } from '../../../runtime/errors.js';
import { ROOT_ZONE } from '../names.js';
import type { ExistingRecords, Change, Owned, Provider, Rejection, Zone } from '../provider.js';
import { dnsEndpoints, endpointBody, endpointName, type EndpointFacts } from './objects.js';

interface DnsEndpointOptions {
  readonly ownerId: string;
  /** Berth's own, where tenants cannot forge a marker. */
  readonly namespace: string;
}

const CONCURRENT_WRITES = 8;

/**
 * One DNSEndpoint for each name, which external-dns carries further. They all live in one API
 * server, so they make a single zone, and a watch keeps the reading of it current.
 */
export class DnsEndpointProvider implements Provider, Zone {
  readonly zones: ReadonlySet<string> = new Set([ROOT_ZONE]);
  readonly #options: DnsEndpointOptions;
  readonly #cache: Watched<EndpointFacts>;
  readonly #writer: Writer;

  constructor(options: DnsEndpointOptions, cache: Watched<EndpointFacts>, writer: Writer) {
    this.#options = options;
    this.#cache = cache;
    this.#writer = writer;
  }

  read(): Promise<Zone> {
    const state = this.#cache.state();
    if (state === 'current') return Promise.resolve(this);
    const cause =
      state === 'absent'
        ? "the cluster lacks external-dns's CRD, dnsendpoints.externaldns.k8s.io"
        : 'DNSEndpoints cannot be watched';
    return Promise.reject(new UnavailableError(cause));
  }

  probeReading(): Promise<unknown> {
    return this.read();
  }

  get owned(): ReadonlyMap<string, Owned> {
    return new Map(
      this.#cache
        .list()
        .flatMap(({ dnsName, owned }) => (dnsName && owned ? [[dnsName, owned]] : [])),
    );
  }

  at(name: string): ExistingRecords {
    const key = formatKey(this.#keyOf(name));
    const object = this.#cache.get(key);
    const unmarked = object !== undefined && object.owned === undefined;
    const blockedBecause = unmarked ? `DNSEndpoint ${key} lacks this Berth's marker` : undefined;
    return { owned: object?.owned, foreignTypes: [], blockedBecause };
  }

  async *apply(changes: readonly Change[]): AsyncGenerator<readonly [Change, Rejection?]> {
    for (let start = 0; start < changes.length; start += CONCURRENT_WRITES) {
      const group = changes.slice(start, start + CONCURRENT_WRITES);
      yield* await Promise.all(
        group.map(async (change) => [change, await this.#attempt(change)] as const),
      );
    }
  }

  async #attempt(change: Change): Promise<Rejection | undefined> {
    try {
      await this.#write(change);
      return undefined;
    } catch (error) {
      // A policy webhook or a quota may refuse one object and let the next through.
      const isZoneFault = error instanceof WriteHeldError || hasStatus(error, 403);
      if (!isZoneFault && !hasStatus(error, 400, 404, 409, 413, 422)) throw error;
      return { cause: messageOf(error), stale: hasStatus(error, 404, 409), isZoneFault };
    }
  }

  async #write({ name, before, after }: Change): Promise<void> {
    const key = this.#keyOf(name);
    if (after === undefined) {
      await this.#writer.delete(dnsEndpoints, { ...key, uid: before?.proof });
      return;
    }
    const { metadata, spec } = endpointBody(this.#options.ownerId, name, after);
    if (before === undefined) {
      await this.#writer.create(dnsEndpoints, { metadata: { ...metadata, ...key }, spec });
    } else {
      const patch = { metadata: { ...metadata, uid: before.proof }, spec };
      await this.#writer.mergePatch(dnsEndpoints, key, patch);
    }
  }

  #keyOf(name: string): Key {
    return { namespace: this.#options.namespace, name: endpointName(this.#options.ownerId, name) };
  }
}

import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import type { Watched } from '../../../cluster/live.js';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import { matchesLabels, type LabelSelector } from '../../../kube/label-selector.js';
import { identityOf, labelOf, parseKey } from '../../../kube/metadata.js';
import type { KubeObject } from '../../../kube/objects.js';
import type { Resource } from '../../../kube/resources.js';
import { asString } from '../../../kube/unchecked.js';
import type { Clock } from '../../../runtime/clock.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { MultiMap } from '../../../runtime/multimap.js';
import type { DomainGrants } from '../domains.js';
import type { EndpointIndex } from '../endpoints.js';
import type { ProblemReporter } from '../problems.js';
import {
  directivesOf,
  externalDnsAnnotations,
  type Carrier,
  type Directives,
} from './external-dns.js';
import {
  pointedAt,
  vet,
  type Publisher,
  type Request,
  type Vetted,
  type VettingRules,
} from './vetting.js';

/** A watch cache, or for `explain` a few objects that never change. */
export type Cache<T> = Pick<Watched<T>, 'get' | 'keys' | 'onChange'>;

export function cacheOf<T>(entries: readonly (readonly [string, T | undefined])[]): Cache<T> {
  const items = new Map(entries);
  return { get: (key) => items.get(key), keys: () => items.keys(), onChange() {} };
}

export interface WatcherRules extends VettingRules {
  readonly selector: LabelSelector;
  readonly ingressClasses: readonly string[];
  readonly graceMs: number;
  /** The records go to external-dns, and from there to a cloud's DNS. */
  readonly feedsCloud: boolean;
}

/** What the watchers share. */
export interface WatcherScope extends WatcherRules {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly endpoints: Pick<EndpointIndex, 'replace'>;
  readonly reporter: Pick<ProblemReporter, 'set'>;
  readonly namespaces: Cache<NamespaceFacts>;
  readonly grants: DomainGrants;
  /** For `explain`, which shows the notes too. */
  readonly onVetted?: (vetted: Vetted) => void;
}

/** An object in a file has not been created yet, so it is younger than any that has. */
const NOT_YET_CREATED = '9999-12-31T23:59:59Z';

/** Undefined for an object that has opted out. */
export function publisherOf(resource: Resource, raw: KubeObject): Publisher | undefined {
  if (labelOf(raw, EXCLUDE_LABEL) === 'true') return undefined;
  const { namespace = '', name, uid } = identityOf(raw);
  const createdAt = asString(raw.metadata?.creationTimestamp) ?? NOT_YET_CREATED;
  return {
    object: { resource, namespace, name, uid, createdAt },
    annotations: externalDnsAnnotations(raw),
  };
}

/** Keeps the endpoints of one kind of object current, in the namespaces that have opted in. */
export abstract class Watcher<T extends Publisher> {
  readonly #kind: string;
  readonly #cache: Cache<T | undefined>;
  readonly #scope: WatcherScope;
  readonly #byNamespace = new MultiMap<string>();

  constructor(kind: string, cache: Cache<T | undefined>, scope: WatcherScope) {
    this.#kind = kind;
    this.#cache = cache;
    this.#scope = scope;
  }

  protected abstract carrierOf(object: T): Carrier;

  /** What the object asks for. Its `target` and `ttl` annotations are applied afterwards. */
  protected abstract requestOf(
    key: string,
    object: T,
    directives: Directives,
    namespace: NamespaceFacts,
  ): Request;

  /** Why the object is none of Berth's concern, so that not even its annotations draw a warning. */
  protected whyForeign?(object: T): string | undefined;

  /** The object is gone, or no longer publishes. */
  protected abstract forget(key: string): void;

  /** Resolves once every object in the cache has been turned into endpoints. */
  async start(): Promise<void> {
    this.#cache.onChange((key) => this.refresh(key));
    // Its labels decide the opt-in and which Gateways admit its routes, and its annotation the domains.
    this.#scope.namespaces.onChange(
      (namespace) => void this.refreshAll(this.#byNamespace.get(namespace)),
    );
    this.#scope.grants.onChange(() => void this.refreshAll(this.#cache.keys()));
    await this.refreshAll(this.#cache.keys());
  }

  /** Undefined if the object asks for nothing, or its namespace has not opted in. */
  #evaluate(key: string): Vetted | undefined {
    const { namespaces, selector } = this.#scope;
    const object = this.#cache.get(key);
    const namespace = namespaces.get(parseKey(key).namespace ?? '');
    if (!object || !namespace || !matchesLabels(selector, namespace.labels)) return undefined;
    return vet(object, this.#directedRequest(key, object, namespace), namespace, this.#scope);
  }

  #directedRequest(key: string, object: T, namespace: NamespaceFacts): Request {
    const foreign = this.whyForeign?.(object);
    const directives: Directives = foreign
      ? { withheldBecause: foreign, warnings: [] }
      : directivesOf(object.annotations, this.carrierOf(object), this.#scope.feedsCloud);
    const { withheldBecause, targets, ttl, warnings } = directives;
    if (withheldBecause !== undefined) {
      this.forget(key);
      return { desired: [], warnings, notes: [withheldBecause] };
    }
    const request = this.requestOf(key, object, directives, namespace);
    return {
      ...(targets ? pointedAt(request, targets) : request),
      ttl,
      warnings: [...warnings, ...(request.warnings ?? [])],
    };
  }

  protected refresh(key: string): void {
    const { endpoints, reporter, signal } = this.#scope;
    if (signal.aborted) return;
    const { namespace = '' } = parseKey(key);
    if (this.#cache.get(key)) this.#byNamespace.add(namespace, key);
    else this.#byNamespace.delete(namespace, key);

    const vetted = this.#evaluate(key);
    if (vetted === undefined) this.forget(key);
    const id = `${this.#kind}/${key}`;
    endpoints.replace(id, vetted?.endpoints ?? []);
    reporter.set(id, vetted?.problems ?? []);
    if (vetted) this.#scope.onVetted?.(vetted);
  }

  /** The keys are copied, because refreshing an object may put it back at the end of the set that they are in. */
  protected async refreshAll(keys: Iterable<string>): Promise<void> {
    for (const key of [...keys]) {
      this.refresh(key);
      await yieldToEventLoop();
    }
  }
}

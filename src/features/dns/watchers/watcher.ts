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
import type { Reason } from '../../../runtime/reasons.js';
import type { Endpoint, SourceObject, EndpointIndex } from '../endpoints.js';
import { normaliseName, recordNameFlaw, zoneOf } from '../names.js';
import type { Problem, ProblemBoard } from '../problems.js';
import { reasons } from '../reasons.js';
import { parseTtl, ttlAnnotation } from './annotations.js';

/** What every watcher keeps of an object. */
export interface Publisher {
  readonly object: SourceObject;
  readonly ttl: string | undefined;
}

/** What an object asks for. The names are as the user wrote them. */
export interface Request {
  readonly desired: readonly Omit<Endpoint, 'object' | 'ttl'>[];
  readonly warnings?: readonly { readonly reason: Reason; readonly detail: string }[];
}

/** What the watchers share. */
export interface WatcherScope {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly endpoints: EndpointIndex;
  readonly board: ProblemBoard;
  readonly zones: ReadonlySet<string>;
  readonly namespaces: Watched<NamespaceFacts>;
  readonly selector: LabelSelector;
  readonly graceMs: number;
}

/** Undefined for an object that has opted out. */
export function publisherOf(resource: Resource, raw: KubeObject): Publisher | undefined {
  if (labelOf(raw, EXCLUDE_LABEL) === 'true') return undefined;
  const { namespace = '', name, uid } = identityOf(raw);
  const createdAt = asString(raw.metadata?.creationTimestamp) ?? '';
  return { object: { resource, namespace, name, uid, createdAt }, ttl: ttlAnnotation(raw) };
}

/** Keeps the endpoints of one kind of object current. It checks the opt-in, and validates names. */
export abstract class Watcher<T extends Publisher> {
  readonly #kind: string;
  readonly #cache: Watched<T | undefined>;
  readonly #scope: WatcherScope;
  readonly #byNamespace = new MultiMap<string>();

  constructor(resource: Resource, cache: Watched<T | undefined>, scope: WatcherScope) {
    this.#kind = resource.kind;
    this.#cache = cache;
    this.#scope = scope;
  }

  protected abstract requestOf(key: string, object: T): Request;

  /** The object is gone, or no longer publishes. */
  protected abstract forget(key: string): void;

  /** Resolves once every object in the cache has been turned into endpoints. */
  async start(): Promise<void> {
    this.#cache.onChange((key) => this.refresh(key));
    this.#scope.namespaces.onChange((namespace, after, before) => {
      if (this.#isOptedIn(after) === this.#isOptedIn(before)) return;
      void this.#refreshAll(this.#byNamespace.get(namespace));
    });
    await this.#refreshAll(this.#cache.keys());
  }

  protected refresh(key: string): void {
    const { endpoints, board, namespaces, signal } = this.#scope;
    if (signal.aborted) return;
    const { namespace = '' } = parseKey(key);
    const object = this.#cache.get(key);
    if (object) this.#byNamespace.add(namespace, key);
    else this.#byNamespace.delete(namespace, key);

    const publishes = object !== undefined && this.#isOptedIn(namespaces.get(namespace));
    if (!publishes) this.forget(key);
    const [valid, problems] = publishes ? this.#vet(object, this.requestOf(key, object)) : [[], []];
    endpoints.replace(`${this.#kind}/${key}`, valid);
    board.set(`${this.#kind}/${key}`, problems);
  }

  async #refreshAll(keys: Iterable<string>): Promise<void> {
    for (const key of keys) {
      this.refresh(key);
      await yieldToEventLoop();
    }
  }

  #isOptedIn(namespace: NamespaceFacts | undefined): boolean {
    return namespace !== undefined && matchesLabels(this.#scope.selector, namespace.labels);
  }

  #vet({ object, ttl: ttlText }: T, { desired, warnings = [] }: Request): [Endpoint[], Problem[]] {
    const endpoints: Endpoint[] = [];
    const problems: Problem[] = warnings.map((complaint) => ({ ...complaint, object }));
    const report = (reason: Reason, detail: string): void => {
      problems.push({ reason, detail, object });
    };
    const ttl = ttlText === undefined ? undefined : parseTtl(ttlText);
    if (ttlText !== undefined && ttl === undefined) {
      report(reasons['dns-ttl-invalid'], `${quote(ttlText)} is not a TTL.`);
    }
    for (const wanted of desired) {
      const name = normaliseName(wanted.name);
      const flaw = recordNameFlaw(name);
      if (flaw !== undefined) {
        report(reasons['dns-name-invalid'], `The name ${quote(wanted.name)} ${flaw}.`);
      } else if (zoneOf(name, this.#scope.zones) === undefined) {
        report(reasons['dns-outside-zones'], `${name} is in none of the configured zones.`);
      } else {
        endpoints.push({ ...wanted, name, object, ttl });
      }
    }
    return [endpoints, problems];
  }
}

/** An annotation can be 256 kB of anything. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);
}

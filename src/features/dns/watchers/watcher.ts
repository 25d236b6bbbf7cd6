import { EXCLUDE_LABEL } from '../../../admission/scope.js';
import type { Reason } from '../../../runtime/reasons.js';
import type { Watched } from '../../../cluster/live.js';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import { stringAt, type JsonObject } from '../../../kube/json.js';
import { matchesLabels, type LabelSelector } from '../../../kube/label-selector.js';
import { identityOf, labelOf, parseKey } from '../../../kube/metadata.js';
import type { Resource } from '../../../kube/resources.js';
import type { Clock } from '../../../runtime/clock.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import type { Claim, Claimant, Claims } from '../claims.js';
import { MultiMap } from '../../../runtime/multimap.js';
import { normaliseName, recordNameFlaw, zoneOf } from '../names.js';
import type { Problem, ProblemBoard } from '../problems.js';
import { reasons } from '../reasons.js';
import { parseTtl, ttlAnnotation } from './annotations.js';

/** What every watcher keeps of an object. */
export interface Publisher {
  readonly claimant: Claimant;
  readonly ttl: string | undefined;
}

/** What an object asks for. The names are as the user wrote them. */
export interface Request {
  readonly wishes: readonly Omit<Claim, 'claimant' | 'ttl'>[];
  readonly complaints?: readonly { readonly reason: Reason; readonly detail: string }[];
}

/** What the watchers share. */
export interface WatcherScope {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly claims: Claims;
  readonly board: ProblemBoard;
  readonly zones: ReadonlySet<string>;
  readonly namespaces: Watched<NamespaceFacts>;
  readonly selector: LabelSelector;
  readonly graceMs: number;
}

/** Undefined for an object that has opted out. */
export function publisherOf(resource: Resource, raw: JsonObject): Publisher | undefined {
  if (labelOf(raw, EXCLUDE_LABEL) === 'true') return undefined;
  const { namespace = '', name, uid } = identityOf(raw);
  const createdAt = stringAt(raw, 'metadata', 'creationTimestamp') ?? '';
  return { claimant: { resource, namespace, name, uid, createdAt }, ttl: ttlAnnotation(raw) };
}

/** Keeps the claims of one kind of object current. It sees to opting in and to validation. */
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

  /** Resolves once every object in the cache has made its claims. */
  async start(): Promise<void> {
    this.#cache.onChange((key) => this.refresh(key));
    this.#scope.namespaces.onChange((namespace, after, before) => {
      if (this.#isOptedIn(after) === this.#isOptedIn(before)) return;
      void this.#refreshAll(this.#byNamespace.get(namespace));
    });
    await this.#refreshAll(this.#cache.keys());
  }

  protected refresh(key: string): void {
    const { claims, board, namespaces, signal } = this.#scope;
    if (signal.aborted) return;
    const { namespace = '' } = parseKey(key);
    const object = this.#cache.get(key);
    if (object) this.#byNamespace.add(namespace, key);
    else this.#byNamespace.delete(namespace, key);

    const publishes = object !== undefined && this.#isOptedIn(namespaces.get(namespace));
    if (!publishes) this.forget(key);
    const [valid, problems] = publishes ? this.#vet(object, this.requestOf(key, object)) : [[], []];
    claims.replace(`${this.#kind}/${key}`, valid);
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

  #vet({ claimant, ttl: ttlText }: T, { wishes, complaints = [] }: Request): [Claim[], Problem[]] {
    const claims: Claim[] = [];
    const problems: Problem[] = complaints.map((complaint) => ({ ...complaint, claimant }));
    const complain = (reason: Reason, detail: string): void => {
      problems.push({ reason, detail, claimant });
    };
    const ttl = ttlText === undefined ? undefined : parseTtl(ttlText);
    if (ttlText !== undefined && ttl === undefined) {
      complain(reasons['dns-ttl-invalid'], `${quote(ttlText)} is not a TTL.`);
    }
    for (const wish of wishes) {
      const name = normaliseName(wish.name);
      const flaw = recordNameFlaw(name);
      if (flaw !== undefined) {
        complain(reasons['dns-name-invalid'], `The name ${quote(wish.name)} ${flaw}.`);
      } else if (zoneOf(name, this.#scope.zones) === undefined) {
        complain(reasons['dns-outside-zones'], `${name} is in none of the configured zones.`);
      } else {
        claims.push({ ...wish, name, claimant, ttl });
      }
    }
    return [claims, problems];
  }
}

/** An annotation can be 256 kB of anything. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);
}

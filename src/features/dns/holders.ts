import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { DomainGrants } from './domains.js';
import { byNamespace, shareGateways, type Endpoint, type EndpointIndex } from './endpoints.js';
import { parentsOf, wildcardBaseOf, zoneOf } from './names.js';
import type { Problem } from './problems.js';
import { reasons } from './reasons.js';

export interface HolderSources {
  readonly endpoints: Pick<EndpointIndex, 'on'>;
  readonly grants: DomainGrants;
  readonly zones: ReadonlySet<string>;
}

/**
 * Which namespace holds each name, so that a wildcard and the names under it stay in one namespace.
 *
 * A name under a wildcard takes over its answers, and even silences it for the names in between
 * (RFC 4592). A wildcard over a name answers whenever that name is briefly away. So whichever of the
 * two is held first keeps the other out. A name that is already held is never taken away for this.
 * Routes on the same Gateways are exempt, since a Gateway's listeners decide who may use its hostnames.
 */
export class NameHolders {
  readonly #sources: HolderSources;
  readonly #replan: (name: string) => void;
  readonly #namespaceByName = new Map<string, string>();
  /** For each DNS name, the held names that lie below it. */
  readonly #namesBelow = new MultiMap<string>();
  /** For each held name, those that it has kept out. */
  readonly #keptOut = new MultiMap<string>();

  /** `replan` is called for a name that was kept out, once what kept it out has changed hands. */
  constructor(sources: HolderSources, replan: (name: string) => void) {
    this.#sources = sources;
    this.#replan = replan;
  }

  set(name: string, namespace: string | undefined): void {
    if (this.#namespaceByName.get(name) === namespace) return;
    if (namespace === undefined) this.#namespaceByName.delete(name);
    else this.#namespaceByName.set(name, namespace);
    for (const parent of parentsOf(name))
      this.#namesBelow[namespace === undefined ? 'delete' : 'add'](parent, name);
    for (const waiting of this.#keptOut.get(name)) {
      this.#keptOut.delete(name, waiting);
      this.#replan(waiting);
    }
  }

  /** Divides the endpoints of a name into those that may have it, and a problem for each of the others. */
  admit(
    name: string,
    endpoints: readonly Endpoint[],
  ): { admitted: Endpoint[]; refused: Problem[] } {
    const admitted: Endpoint[] = [];
    const refused: Problem[] = [];
    const conflicts = new Map<string, string | undefined>();
    for (const [namespace, own] of byNamespace(endpoints))
      conflicts.set(namespace, this.#conflict(name, namespace, own));
    for (const endpoint of endpoints) {
      const { object } = endpoint;
      const detail = conflicts.get(object.namespace);
      if (detail === undefined) admitted.push(endpoint);
      else refused.push({ reason: reasons['dns-name-taken'], detail, object });
    }
    return { admitted, refused };
  }

  /** The order to plan in. If a new wildcard is among the names, the oldest object must ask first. */
  async inTurn(names: readonly string[]): Promise<readonly string[]> {
    const isNew = (name: string): boolean => !this.#namespaceByName.has(name);
    if (!names.some((name) => wildcardBaseOf(name) !== undefined && isNew(name))) return names;
    const dated: string[] = [];
    for (const name of names.filter(isNew)) {
      const times = this.#sources.endpoints.on(name).map(({ object }) => object.createdAt);
      dated.push(`${times.sort()[0] ?? ''} ${name}`);
      await yieldToEventLoop();
    }
    const byAge = dated.sort().map((entry) => entry.slice(entry.lastIndexOf(' ') + 1));
    return [...names.filter((name) => !isNew(name)), ...byAge];
  }

  /** Why `namespace` may not have `name`. */
  #conflict(name: string, namespace: string, own: readonly Endpoint[]): string | undefined {
    if (this.#namespaceByName.get(name) === namespace) return undefined;
    for (const wildcard of parentsOf(name).map((parent) => `*.${parent}`)) {
      const rival = wildcard === name ? undefined : this.#rivalAt(wildcard, namespace, own);
      if (rival === undefined || !this.#reaches(wildcard, rival, name)) continue;
      this.#keptOut.add(wildcard, name);
      return `${name} is under ${wildcard}, which belongs to namespace ${rival}.`;
    }
    for (const below of this.#namesBelow.get(wildcardBaseOf(name) ?? '')) {
      const rival = below === name ? undefined : this.#rivalAt(below, namespace, own);
      if (rival === undefined || !this.#reaches(name, namespace, below)) continue;
      this.#keptOut.add(below, name);
      return `${name} would cover ${below}, which belongs to namespace ${rival}.`;
    }
    return undefined;
  }

  /** The holder of `name`, if that is another namespace, still asks for it, and does not share the Gateways of `own`. */
  #rivalAt(name: string, namespace: string, own: readonly Endpoint[]): string | undefined {
    const holder = this.#namespaceByName.get(name);
    if (holder === undefined || holder === namespace) return undefined;
    const theirs = byNamespace(this.#sources.endpoints.on(name)).get(holder);
    return theirs && !shareGateways(own, theirs) ? holder : undefined;
  }

  /** A namespace's wildcard stops at a nested zone, and at a domain that was given to others. */
  #reaches(wildcard: string, namespace: string, name: string): boolean {
    const { grants, zones } = this.#sources;
    const isOpen = grants.covering(name)?.namespaces.has(namespace) ?? true;
    return isOpen && zoneOf(wildcard, zones) === zoneOf(name, zones);
  }
}

import { formatKey } from '../../kube/metadata.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { Subject } from './object-events.js';
import type { RecordTarget } from './records.js';

/** An object that asks for names. */
export interface SourceObject extends Subject {
  readonly namespace: string;
  /** In RFC 3339 and UTC, so it sorts as text. */
  readonly createdAt: string;
}

/** A name that one object asks for, and its targets. external-dns uses the same word. */
export interface Endpoint {
  readonly name: string;
  readonly object: SourceObject;
  readonly targets: readonly RecordTarget[];
  /** Stands for some addresses of nodes. It is a phrase, which messages quote. */
  readonly alias?: string;
  /** Limits the alias to these nodes. */
  readonly nodes?: readonly string[] | undefined;
  readonly ttl?: number | undefined;
  /** The targets are unknown for now, so what is published should stay. */
  readonly hold?: boolean;
  /** The targets are on their way out, and are used only if the name has no others. */
  readonly standby?: boolean | undefined;
  /** The targets tell requests apart by path, so another namespace may rightly use the same name. */
  readonly isShareable?: boolean | undefined;
  /** The Gateway whose addresses the targets are, as `namespace/name`. */
  readonly gateway?: string;
}

export function byNamespace(endpoints: readonly Endpoint[]): Map<string, Endpoint[]> {
  const groups = new Map<string, Endpoint[]>();
  for (const endpoint of endpoints) {
    const group = groups.get(endpoint.object.namespace);
    if (group) group.push(endpoint);
    else groups.set(endpoint.object.namespace, [endpoint]);
  }
  return groups;
}

/** Whether both go through the very same Gateways, and through nothing else. */
export function shareGateways(ours: readonly Endpoint[], theirs: readonly Endpoint[]): boolean {
  const gatewaysOf = (endpoints: readonly Endpoint[]): Set<string | undefined> =>
    new Set(endpoints.map(({ gateway }) => gateway));
  const [one, other] = [gatewaysOf(ours), gatewaysOf(theirs)];
  return !one.has(undefined) && one.size === other.size && [...one].every((key) => other.has(key));
}

export function isSameObject(one: Subject, other: Subject): boolean {
  return one.resource.kind === other.resource.kind && formatKey(one) === formatKey(other);
}

type AliasResolver = (alias: string, only?: readonly string[]) => readonly RecordTarget[];

/** Every endpoint that the cluster's objects ask for, by name. It reports each name whose records may have to change. */
export class EndpointIndex {
  readonly #byObject = new Map<string, readonly Endpoint[]>();
  readonly #byName = new MultiMap<Endpoint>();
  readonly #byAlias = new MultiMap<Endpoint>();
  readonly #resolveAlias: AliasResolver;
  readonly #touch: (name: string) => void;

  constructor(resolveAlias: AliasResolver, touch: (name: string) => void) {
    this.#resolveAlias = resolveAlias;
    this.#touch = touch;
  }

  names(): Iterable<string> {
    return this.#byName.keys();
  }

  /** The endpoints of a name, with their aliases resolved. */
  on(name: string): Endpoint[] {
    return [...this.#byName.get(name)].map((endpoint) =>
      endpoint.alias === undefined
        ? endpoint
        : { ...endpoint, targets: this.#resolveAlias(endpoint.alias, endpoint.nodes) },
    );
  }

  /** An empty list withdraws the object. */
  replace(object: string, endpoints: readonly Endpoint[]): void {
    for (const endpoint of this.#byObject.get(object) ?? []) {
      this.#byName.delete(endpoint.name, endpoint);
      if (endpoint.alias !== undefined) this.#byAlias.delete(endpoint.alias, endpoint);
      this.#touch(endpoint.name);
    }
    if (endpoints.length === 0) this.#byObject.delete(object);
    else this.#byObject.set(object, endpoints);
    for (const endpoint of endpoints) {
      this.#byName.add(endpoint.name, endpoint);
      if (endpoint.alias !== undefined) this.#byAlias.add(endpoint.alias, endpoint);
      this.#touch(endpoint.name);
    }
  }

  aliasChanged(alias: string): void {
    for (const { name } of this.#byAlias.get(alias)) this.#touch(name);
  }
}

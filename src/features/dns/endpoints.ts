import type { Identity } from '../../kube/metadata.js';
import type { Resource } from '../../kube/resources.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { RecordTarget } from './records.js';

/** An object that asks for names. */
export interface SourceObject extends Identity {
  readonly resource: Resource;
  readonly namespace: string;
  /** In RFC 3339 and UTC, so it sorts as text. */
  readonly createdAt: string;
}

/** A name that one object asks for, and its targets. external-dns uses the same word. */
export interface Endpoint {
  readonly name: string;
  readonly object: SourceObject;
  readonly targets: readonly RecordTarget[];
  /** Stands for the addresses of nodes, as in `node/role=node/external`. */
  readonly alias?: string;
  /** Limits the alias to these nodes. */
  readonly nodes?: readonly string[] | undefined;
  readonly ttl?: number | undefined;
  /** The targets are unknown for now, so what is published should stay. */
  readonly hold?: boolean;
  /** The targets are on their way out, and are used only if the name has no others. */
  readonly standby?: boolean;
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

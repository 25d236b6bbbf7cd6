import type { Identity } from '../../kube/metadata.js';
import type { Resource } from '../../kube/resources.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { Target } from './records.js';

/** An object that asks for names. */
export interface Claimant extends Identity {
  readonly resource: Resource;
  readonly namespace: string;
  /** In RFC 3339 and UTC, so it sorts as text. */
  readonly createdAt: string;
}

/** One object's wish for one name. */
export interface Claim {
  readonly name: string;
  readonly claimant: Claimant;
  readonly targets: readonly Target[];
  /** Stands for the addresses of nodes, as in `node/role=node/external`. */
  readonly alias?: string;
  readonly ttl?: number | undefined;
  /** The targets are unknown for now, so what is published should stay. */
  readonly hold?: boolean;
  /** The targets are on their way out, and are used only if the name has no others. */
  readonly standby?: boolean;
}

/** Every claim in the cluster, by name. It reports each name whose records may have to change. */
export class Claims {
  readonly #byObject = new Map<string, readonly Claim[]>();
  readonly #byName = new MultiMap<Claim>();
  readonly #byAlias = new MultiMap<Claim>();
  readonly #resolveAlias: (alias: string) => readonly Target[];
  readonly #touch: (name: string) => void;

  constructor(resolveAlias: (alias: string) => readonly Target[], touch: (name: string) => void) {
    this.#resolveAlias = resolveAlias;
    this.#touch = touch;
  }

  names(): Iterable<string> {
    return this.#byName.keys();
  }

  /** The claims on a name, with their aliases resolved. */
  on(name: string): Claim[] {
    return [...this.#byName.get(name)].map((claim) =>
      claim.alias === undefined ? claim : { ...claim, targets: this.#resolveAlias(claim.alias) },
    );
  }

  /** An empty list withdraws the object. */
  replace(object: string, claims: readonly Claim[]): void {
    for (const claim of this.#byObject.get(object) ?? []) {
      this.#byName.delete(claim.name, claim);
      if (claim.alias !== undefined) this.#byAlias.delete(claim.alias, claim);
      this.#touch(claim.name);
    }
    if (claims.length === 0) this.#byObject.delete(object);
    else this.#byObject.set(object, claims);
    for (const claim of claims) {
      this.#byName.add(claim.name, claim);
      if (claim.alias !== undefined) this.#byAlias.add(claim.alias, claim);
      this.#touch(claim.name);
    }
  }

  aliasChanged(alias: string): void {
    for (const { name } of this.#byAlias.get(alias)) this.#touch(name);
  }
}

import type { Watched } from '../../cluster/live.js';
import type { BerthKey } from '../../kube/berth-keys.js';
import type { NamespaceFacts } from '../../cluster/namespaces.js';
import { MultiMap } from '../../runtime/multimap.js';
import { normaliseName, parentsOf, wildcardBaseOf, zoneOf } from './names.js';

export const DOMAINS_ANNOTATION = 'berth.dev/dns-domains' satisfies BerthKey;

/** A domain as an annotation spells it, and the namespaces whose annotations have it. */
export interface DomainGrant {
  readonly domain: string;
  readonly namespaces: ReadonlySet<string>;
}

/**
 * The domains that namespaces were given. `example.com` covers itself and the names below it, and
 * `*.example.com` only those below. As with a delegation in DNS, the narrowest domain decides.
 */
export class DomainGrants {
  readonly #namespacesByDomain = new MultiMap<string>();
  /** For each DNS name, the granted domains that lie below it. */
  readonly #domainsBelow = new MultiMap<string>();
  readonly #listeners: (() => void)[] = [];

  constructor(namespaces: Pick<Watched<NamespaceFacts>, 'get' | 'keys' | 'onChange'>) {
    for (const name of namespaces.keys()) this.#add(name, domainsOf(namespaces.get(name)));
    namespaces.onChange((name, after, before) => {
      const [old, current] = [domainsOf(before), domainsOf(after)];
      if (old.join() === current.join()) return;
      this.#remove(name, old);
      this.#add(name, current);
      for (const listener of this.#listeners) listener();
    });
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** The narrowest grant that covers `name`. */
  covering(name: string): DomainGrant | undefined {
    for (const domain of domainsCovering(name)) {
      const namespaces = this.#namespacesByDomain.get(domain);
      if (namespaces.size > 0) return { domain, namespaces };
    }
    return undefined;
  }

  /** Whether `namespace` was given a domain that covers `name`, even if another was given a narrower one. */
  includes(namespace: string, name: string): boolean {
    return domainsCovering(name).some((domain) =>
      this.#namespacesByDomain.get(domain).has(namespace),
    );
  }

  /** If `name` is a wildcard, a grant in its zone whose unpublished names it would answer for. */
  under(name: string, zones: ReadonlySet<string>): DomainGrant | undefined {
    const below = [...this.#domainsBelow.get(wildcardBaseOf(name) ?? '')];
    const domain = below.find((each) => zoneOf(each, zones) === zoneOf(name, zones));
    return domain ? { domain, namespaces: this.#namespacesByDomain.get(domain) } : undefined;
  }

  #add(namespace: string, domains: readonly string[]): void {
    for (const domain of domains) {
      this.#namespacesByDomain.add(domain, namespace);
      for (const parent of parentsOf(domain)) this.#domainsBelow.add(parent, domain);
    }
  }

  #remove(namespace: string, domains: readonly string[]): void {
    for (const domain of domains) {
      this.#namespacesByDomain.delete(domain, namespace);
      if (this.#namespacesByDomain.get(domain).size > 0) continue;
      for (const parent of parentsOf(domain)) this.#domainsBelow.delete(parent, domain);
    }
  }
}

/** Narrowest first. */
function domainsCovering(name: string): string[] {
  return [name, ...parentsOf(name).flatMap((parent) => [`*.${parent}`, parent])];
}

function domainsOf(namespace: NamespaceFacts | undefined): string[] {
  const text = namespace?.annotations?.[DOMAINS_ANNOTATION] ?? '';
  return text
    .split(/[\s,]+/)
    .map(normaliseName)
    .filter(Boolean);
}

import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import type { StringMap } from '../../../kube/json.js';
import type { Reason } from '../../../runtime/reasons.js';
import { DOMAINS_ANNOTATION, type DomainGrants } from '../domains.js';
import type { Endpoint, SourceObject } from '../endpoints.js';
import { normaliseName, recordNameFlaw, zoneOf } from '../names.js';
import type { Problem } from '../problems.js';
import { reasons } from '../reasons.js';
import type { RecordTarget } from '../records.js';

/** What every watcher keeps of an object. */
export interface Publisher {
  readonly object: SourceObject;
  /** Only those about DNS. */
  readonly annotations: StringMap | undefined;
}

/** What an object asks for. The names are as the user wrote them. */
export interface Request {
  readonly desired: readonly Omit<Endpoint, 'object' | 'ttl'>[];
  readonly ttl?: number | undefined;
  readonly warnings?: readonly Problem[];
  /** Sentences on why it asks for less than one might think. They are no fault, so only `explain` shows them. */
  readonly notes?: readonly string[];
}

export interface Vetted {
  readonly endpoints: readonly Endpoint[];
  readonly problems: readonly Problem[];
  readonly notes: readonly string[];
}

export interface VettingRules {
  readonly zones: ReadonlySet<string>;
  readonly maxNamesPerObject: number;
}

/**
 * The same names, pointed at the targets of an annotation. With none, the annotation is invalid, and
 * the names are held: a typo must neither take a site down nor reveal the object's own address.
 */
export function pointedAt(request: Request, targets: readonly RecordTarget[]): Request {
  return {
    ...request,
    desired: request.desired.map(({ name, standby, isShareable }) => ({
      name,
      targets,
      hold: targets.length === 0,
      standby,
      isShareable,
    })),
  };
}

/** Keeps the names that are valid, in a zone, and the namespace's to claim. */
export function vet(
  { object }: Publisher,
  { desired, ttl, warnings = [], notes = [] }: Request,
  namespace: NamespaceFacts,
  { zones, maxNamesPerObject, grants }: VettingRules & { readonly grants: DomainGrants },
): Vetted {
  const endpoints: Endpoint[] = [];
  const problems: Problem[] = warnings.map((warning) => ({ ...warning, object }));
  const report = (reason: Reason, detail: string): void => {
    problems.push({ reason, detail, object });
  };
  const seen = new Set<string>();
  for (const wanted of desired) {
    const name = normaliseName(wanted.name);
    if (seen.add(name).size > maxNamesPerObject) {
      const detail = `Only the first ${maxNamesPerObject} names of the ${object.resource.kind} are read.`;
      report(reasons['dns-too-many-names'], detail);
      break;
    }
    const refusal =
      nameRefusal(wanted.name, zones) ?? domainRefusal(name, namespace, grants, zones);
    if (refusal) report(refusal.reason, refusal.detail);
    else endpoints.push({ ...wanted, name, object, ttl });
  }
  return { endpoints, problems, notes };
}

function nameRefusal(written: string, zones: ReadonlySet<string>): Problem | undefined {
  const name = normaliseName(written);
  const flaw = recordNameFlaw(name);
  if (flaw !== undefined)
    return { reason: reasons['dns-name-invalid'], detail: `The name ${quote(written)} ${flaw}.` };
  if (zoneOf(name, zones) !== undefined) return undefined;
  return {
    reason: reasons['dns-outside-zones'],
    detail: `${name} is in none of the configured zones.`,
  };
}

/** A namespace that was given domains keeps to them, and every namespace keeps out of the others'. */
function domainRefusal(
  name: string,
  { name: namespace, annotations }: NamespaceFacts,
  grants: DomainGrants,
  zones: ReadonlySet<string>,
): Problem | undefined {
  const own = annotations?.[DOMAINS_ANNOTATION];
  if (own !== undefined && !grants.includes(namespace, name)) {
    const detail = `Namespace ${namespace} may not publish ${name}: its domains are ${quote(own)}.`;
    return { reason: reasons['dns-domain-not-allowed'], detail };
  }
  const covering = grants.covering(name);
  const grant = covering ?? grants.under(name, zones);
  if (grant === undefined || grant.namespaces.has(namespace)) return undefined;
  const given = `${grant.domain}, which was given to namespace ${[...grant.namespaces].sort()[0]}`;
  const detail = `${name} ${covering ? 'is in' : 'would cover'} the domain ${given}.`;
  return { reason: reasons['dns-name-taken'], detail };
}

/** An annotation can be 256 kB of anything. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);
}

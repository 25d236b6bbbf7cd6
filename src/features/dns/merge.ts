import type { Endpoint } from './endpoints.js';
import type { Problem } from './problems.js';
import { reasons } from './reasons.js';
import { ADDRESS_TYPES, valuesOf, type RecordSet } from './records.js';

export interface MergeRules {
  /** The zones, since an apex cannot hold a CNAME. */
  readonly zones: ReadonlySet<string>;
  readonly maxValuesPerSet: number;
}

export interface Merged {
  readonly sets: readonly RecordSet[];
  readonly problems: readonly Problem[];
}

const DEFAULT_TTL = 60;

/** Turns one namespace's endpoints of a name, oldest first, into record sets that can stand together. */
export function mergeEndpoints(
  name: string,
  endpoints: readonly Endpoint[],
  rules: MergeRules,
): Merged {
  const offering = endpoints.filter(({ targets }) => targets.length > 0);
  const active = offering.filter(({ standby }) => !standby);
  const used = active.length > 0 ? active : offering;
  const ttls = used.flatMap(({ ttl }) => ttl ?? []);
  const ttl = ttls.length > 0 ? ttls.reduce((lowest, each) => Math.min(lowest, each)) : DEFAULT_TTL;

  const addresses = mergeAddresses(name, used, ttl, rules);
  const ban = cnameBan(name, addresses.sets, rules);
  const cname = mergeCnames(name, used, ttl, ban);
  const empty = endpoints
    .filter(({ targets, hold }) => targets.length === 0 && !hold)
    .map(({ object, alias, nodes }) => ({
      reason: reasons['dns-no-targets'],
      detail: `There is no address for ${name}${alias ? ` among ${alias}` : ''}${nodes ? ', on the nodes with a ready endpoint' : ''}.`,
      object,
    }));
  return {
    sets: [...addresses.sets, ...cname.sets],
    problems: [...addresses.problems, ...cname.problems, ...empty],
  };
}

function mergeAddresses(
  name: string,
  endpoints: readonly Endpoint[],
  ttl: number,
  { maxValuesPerSet }: MergeRules,
): Merged {
  const sets: RecordSet[] = [];
  const problems: Problem[] = [];
  for (const type of ADDRESS_TYPES) {
    const values = valuesOf(endpoints, type);
    if (values.length > 0) sets.push({ type, ttl, values: values.slice(0, maxValuesPerSet) });
    if (values.length <= maxValuesPerSet) continue;
    // Only the oldest object gets the Event, because there may be thousands.
    problems.push({
      reason: reasons['dns-too-many-values'],
      detail: `Only ${maxValuesPerSet} of the ${type} records for ${name} are published.`,
      object: endpoints[0]?.object,
    });
  }
  return { sets, problems };
}

function cnameBan(
  name: string,
  addresses: readonly RecordSet[],
  { zones }: MergeRules,
): string | undefined {
  if (addresses.length > 0) return 'the name has addresses';
  return zones.has(name) ? "the name is a zone's apex" : undefined;
}

/** The oldest object's host name wins, so that a newcomer cannot move the name. */
function mergeCnames(
  name: string,
  endpoints: readonly Endpoint[],
  ttl: number,
  ban?: string,
): Merged {
  let chosen: string | undefined;
  const problems: Problem[] = [];
  for (const endpoint of endpoints) {
    for (const value of valuesOf([endpoint], 'CNAME')) {
      const flaw = ban ?? (value === name ? 'it points at itself' : undefined);
      if (flaw === undefined) chosen ??= value;
      if (value === chosen) continue;
      problems.push({
        reason: reasons['dns-cname-dropped'],
        detail: `The CNAME from ${name} to ${value} is left out: ${flaw ?? `the name points at ${chosen}`}.`,
        object: endpoint.object,
      });
    }
  }
  return { sets: chosen === undefined ? [] : [{ type: 'CNAME', ttl, values: [chosen] }], problems };
}

import { jsonEqual } from '../../kube/json.js';
import { byNamespace, shareGateways, type Endpoint, type SourceObject } from './endpoints.js';
import { mergeEndpoints, type MergeRules } from './merge.js';
import type { Problem } from './problems.js';
import type { ExistingRecords, Change, Owned } from './provider.js';
import { reasons } from './reasons.js';
import {
  RECORD_TYPES,
  valuesOf,
  ADDRESS_TYPES,
  type Publication,
  type RecordSet,
} from './records.js';

export interface NamePlanRules extends MergeRules {
  readonly policy: 'sync' | 'upsert-only';
}

export interface NamePlan {
  /** Absent when the name is as it should be. */
  readonly change: Change | undefined;
  /** The namespace that has records at the name once the change is made, or waits for its address. */
  readonly holder?: string | undefined;
  /** The objects that the name belongs to, and those that share it. */
  readonly objects: readonly SourceObject[];
  /** Those of them that the name answers for, once the change is made. */
  readonly served: readonly SourceObject[];
  readonly problems: readonly Problem[];
}

/** Records that answer for addresses. PowerDNS and others work the last three out for each query. */
const ANSWERING_TYPES = [...RECORD_TYPES, 'ALIAS', 'ANAME', 'LUA'];

/** Decides what one name needs, apart from every other name. */
export function planName(
  name: string,
  allEndpoints: readonly Endpoint[],
  existing: ExistingRecords,
  rules: NamePlanRules,
): NamePlan {
  const byAge = allEndpoints.toSorted((one, other) => compareAge(one.object, other.object));
  const namespace = rightfulNamespace(byAge, existing.owned);
  const endpoints = byAge.filter(({ object }) => object.namespace === namespace);
  const merged = mergeEndpoints(name, endpoints, rules);
  const others = judgeOthers(name, byAge, endpoints, merged.sets);
  const users = [...endpoints, ...others.sharing];
  const objects = users.map(({ object }) => object);

  const problems = [...merged.problems, ...others.problems];
  const sets = merged.sets.filter(({ type }) => {
    const blockedBecause = whyBlocked(type, existing);
    if (blockedBecause === undefined) return true;
    const reason = reasons['dns-foreign-record'];
    const detail = `The ${type} record for ${name} is not published: ${blockedBecause}.`;
    for (const object of objects) problems.push({ reason, detail, object });
    return false;
  });

  const before = existing.owned;
  const after = namespace !== undefined && sets.length > 0 ? { namespace, sets } : undefined;
  const isWaiting = endpoints.some(({ hold }) => hold);
  const held = isWaiting && before?.namespace === namespace;
  const settled = after
    ? isPublished(after, before)
    : !before || held || rules.policy === 'upsert-only';
  const holder = after || isWaiting ? namespace : undefined;
  const served = servedBy(held ? (after ?? before) : after, users);
  const change = settled ? undefined : { name, before, after };
  return { change, holder, objects, served, problems };
}

/** Routes and Ingresses in other namespaces share the name if they agree with its holder on the address. The rest are refused. */
function judgeOthers(
  name: string,
  all: readonly Endpoint[],
  holders: readonly Endpoint[],
  [set]: readonly RecordSet[],
): { sharing: Endpoint[]; problems: Problem[] } {
  const holder = holders[0]?.object.namespace;
  const sharing: Endpoint[] = [];
  const problems: Problem[] = [];
  for (const [namespace, own] of byNamespace(all)) {
    if (namespace === holder) continue;
    const isAgreed = agree(own, holders);
    for (const endpoint of own) {
      const { object, ttl } = endpoint;
      const belongs = `${name} belongs to namespace ${holder}`;
      if (isAgreed) sharing.push(endpoint);
      else problems.push({ reason: reasons['dns-name-taken'], detail: `${belongs}.`, object });
      if (!isAgreed || !set || (ttl ?? set.ttl) === set.ttl) continue;
      const detail = `The ttl annotation is ignored, because ${belongs}.`;
      problems.push({ reason: reasons['dns-annotation-ignored'], detail, object });
    }
  }
  return { sharing, problems };
}

function agree(ours: readonly Endpoint[], theirs: readonly Endpoint[]): boolean {
  if (!ours.every(({ isShareable }) => isShareable)) return false;
  // Routes hear of their Gateway's new address one at a time, so their targets may differ for a moment.
  if (shareGateways(ours, theirs)) return true;
  const valuesIn = (endpoints: readonly Endpoint[]): string[] =>
    [...ADDRESS_TYPES, 'CNAME' as const].flatMap((type) => valuesOf(endpoints, type));
  const values = valuesIn(ours);
  return values.length > 0 && jsonEqual(values, valuesIn(theirs));
}

function servedBy(
  publication: Publication | undefined,
  endpoints: readonly Endpoint[],
): SourceObject[] {
  if (publication === undefined) return [];
  const values = new Set(publication.sets.flatMap((set) => set.values));
  return endpoints
    .filter(({ targets, hold }) => hold || targets.some(({ value }) => values.has(value)))
    .map(({ object }) => object);
}

/** The marker's holder for as long as it has something to publish, else the oldest object's. */
function rightfulNamespace(
  byAge: readonly Endpoint[],
  owned: Owned | undefined,
): string | undefined {
  const holder = byAge.find(
    ({ object, targets, hold }) =>
      object.namespace === owned?.namespace && (targets.length > 0 || hold),
  );
  return (holder ?? byAge[0])?.object.namespace;
}

/** Timestamps have whole seconds, so ties are common, and every leader must break them alike. */
function compareAge(one: SourceObject, other: SourceObject): number {
  for (const field of ['createdAt', 'namespace', 'name', 'uid'] as const) {
    if (one[field] !== other[field]) return one[field] < other[field] ? -1 : 1;
  }
  return 0;
}

function whyBlocked(
  type: string,
  { owned, foreignTypes, blockedBecause }: ExistingRecords,
): string | undefined {
  if (blockedBecause !== undefined) return blockedBecause;
  // A CNAME cannot share its name with other records. Nor do we add an AAAA beside somebody else's A, or the reverse.
  const rival = foreignTypes.find(
    (other) =>
      type === 'CNAME' ||
      other === 'CNAME' ||
      (ANSWERING_TYPES.includes(other) && !owned?.types.includes(type)),
  );
  return rival && `the name has a record of type ${rival} without this Berth's marker`;
}

function isPublished({ namespace, sets }: Publication, owned: Owned | undefined): boolean {
  return (
    owned?.namespace === namespace &&
    owned.types.length === sets.length &&
    jsonEqual(owned.sets, sets)
  );
}

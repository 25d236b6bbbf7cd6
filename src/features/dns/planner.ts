import { jsonEqual } from '../../kube/json.js';
import type { Claim, Claimant } from './claims.js';
import { mergeClaims, type MergeRules } from './merge.js';
import type { Problem } from './problems.js';
import type { Actual, Change, Owned } from './provider.js';
import { reasons } from './reasons.js';
import { RECORD_TYPES, type Publication } from './records.js';

export interface PlanRules extends MergeRules {
  readonly policy: 'sync' | 'upsert-only';
}

export interface Plan {
  /** Absent when the name is as it should be. */
  readonly change: Change | undefined;
  /** The objects that the name belongs to. */
  readonly claimants: readonly Claimant[];
  readonly problems: readonly Problem[];
}

/** Decides what one name needs. Names never depend on each other, so a bad one harms no other. */
export function planName(
  name: string,
  allClaims: readonly Claim[],
  actual: Actual,
  rules: PlanRules,
): Plan {
  const byAge = allClaims.toSorted((one, other) => compareAge(one.claimant, other.claimant));
  const namespace = rightfulNamespace(byAge, actual.owned);
  const claims = byAge.filter(({ claimant }) => claimant.namespace === namespace);
  const claimants = claims.map(({ claimant }) => claimant);
  const merged = mergeClaims(name, claims, rules);

  const problems = [...merged.problems];
  for (const { claimant } of byAge) {
    if (claimant.namespace === namespace) continue;
    const detail = `${name} belongs to namespace ${namespace}.`;
    problems.push({ reason: reasons['dns-name-taken'], detail, claimant });
  }
  const sets = merged.sets.filter(({ type }) => {
    const obstacle = obstacleTo(type, actual);
    if (obstacle === undefined) return true;
    const reason = reasons['dns-foreign-record'];
    const detail = `The ${type} record for ${name} is not published: ${obstacle}.`;
    for (const claimant of claimants) problems.push({ reason, detail, claimant });
    return false;
  });

  const before = actual.owned;
  const after = namespace !== undefined && sets.length > 0 ? { namespace, sets } : undefined;
  const held = before?.namespace === namespace && claims.some(({ hold }) => hold);
  const settled = after
    ? isPublished(after, before)
    : before === undefined || held || rules.policy === 'upsert-only';
  return { change: settled ? undefined : { name, before, after }, claimants, problems };
}

/** The marker's holder for as long as it has something to publish, else the oldest object's. */
function rightfulNamespace(byAge: readonly Claim[], owned: Owned | undefined): string | undefined {
  const holder = byAge.find(
    ({ claimant, targets, hold }) =>
      claimant.namespace === owned?.namespace && (targets.length > 0 || hold),
  );
  return (holder ?? byAge[0])?.claimant.namespace;
}

/** Timestamps have whole seconds, so ties are common, and every leader must break them alike. */
function compareAge(one: Claimant, other: Claimant): number {
  for (const field of ['createdAt', 'namespace', 'name', 'uid'] as const) {
    if (one[field] !== other[field]) return one[field] < other[field] ? -1 : 1;
  }
  return 0;
}

function obstacleTo(type: string, { owned, foreignTypes, obstacle }: Actual): string | undefined {
  if (obstacle !== undefined) return obstacle;
  // A CNAME tolerates no neighbour. Nor do we add a family to a name that somebody else points.
  const rival = foreignTypes.find(
    (other) =>
      type === 'CNAME' ||
      other === 'CNAME' ||
      (RECORD_TYPES.includes(other) && !owned?.types.includes(type)),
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

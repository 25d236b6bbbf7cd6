import type { Trace } from '../../../admission/trace.js';
import { lengthOf } from '../../../kube/label-sets.js';
import { formatTaint, type Taint } from '../../../kube/tolerations.js';
import { describeLabel } from '../../../kube/value-set.js';
import { groupBy } from '../../../runtime/group-by.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import type { Pool } from '../pools/pool.js';
import { demand, extend, totalSize, type Alternative, type Demand } from './alternative.js';
import { describeConflict, describeTaint, firstMet } from './match.js';
import type { Relaxation } from './preferences.js';

/** One thing that a pod can give up. */
interface SoftConstraint extends Demand {
  readonly position: number;
  readonly type: 'node' | 'placement' | 'taints';
}

interface Fit extends Candidate {
  /** With the preferences that it meets. */
  readonly alternative: Alternative;
}

export interface RelaxedFit extends Fit {
  readonly relaxation: Relaxation;
  /** The preferences that had to go, in words. */
  readonly relaxed: readonly string[];
  /** The preferences that were kept, although they depend on other pods. */
  readonly unjudged: readonly string[];
}

interface Candidate {
  readonly pool: Pool;
  /** A PreferNoSchedule taint that the pod does not tolerate. */
  readonly softTaint: Taint | undefined;
}

export interface Search {
  readonly needs: PodNeeds;
  readonly alternatives: readonly Alternative[];
  /** The pools that meet the hard constraints, in order. There must be one. */
  readonly candidates: readonly Candidate[];
  readonly trace: Trace;
}

/** An upper bound on the keys and values that `relax` compares with each pool. */
export function costOfRelaxing(needs: PodNeeds, alternatives: readonly Alternative[]): number {
  const preferred = needs.preferences.reduce(
    (size, { requirements }) => size + 1 + lengthOf(requirements),
    0,
  );
  return (
    (totalSize(alternatives) + preferred * alternatives.length) * (needs.preferences.length + 1)
  );
}

/**
 * Karpenter's Preferences.Relax: treats preferences as hard, and drops one at a time until a pool
 * fits. Every required term is tried at each level, so none is lost on the way.
 */
export function relax(search: Search, remembered: Relaxation): RelaxedFit {
  const constraints = softConstraintsOf(search.needs);
  let dropped = remembered.flatMap((position) => constraints[position] ?? []);
  for (;;) {
    const kept = constraints.filter((constraint) => !dropped.includes(constraint));
    // Lighter node preferences are often fallbacks for the heaviest, and would contradict it.
    const lighter = kept.filter(({ type }) => type === 'node').slice(1);
    const hard = kept.filter((constraint) => !lighter.includes(constraint));
    const fit = firstFit(search, hard);
    if (fit) return summarize(addLighter(search, fit, { hard, lighter, dropped }), dropped, kept);
    const [constraint] = kept;
    if (constraint === undefined) throw new Error('no candidate meets the hard constraints');
    // Preferences that were set aside because they contradict this one are tried again.
    if (constraint.type === 'node')
      dropped = dropped.filter(
        ({ type, position }) => type !== 'node' || position < constraint.position,
      );
    drop(search, constraint, dropped);
  }
}

/** Keeps each lighter node preference that some pool can meet as well. */
function addLighter(
  search: Search,
  first: Fit,
  { hard, lighter, dropped }: Record<'hard' | 'lighter' | 'dropped', SoftConstraint[]>,
): Fit {
  let fit = first;
  for (const constraint of lighter) {
    const better = firstFit(search, [...hard, constraint]);
    if (better) hard.push(constraint);
    else drop(search, constraint, dropped);
    fit = better ?? fit;
  }
  return fit;
}

function drop({ trace }: Search, constraint: SoftConstraint, dropped: SoftConstraint[]): void {
  dropped.push(constraint);
  if (trace.enabled) trace.note(`relaxing ${describeConstraint(constraint)}`);
}

/** Terms in the pod's order, then pools in theirs, then the volumes' terms. */
function firstFit(
  { alternatives, candidates, trace }: Search,
  constraints: readonly SoftConstraint[],
): Fit | undefined {
  const avoidsTaints = constraints.some(({ type }) => type === 'taints');
  for (const ofTerm of groupBy(alternatives, ({ term }) => term).values()) {
    const ways = ofTerm.map((alternative) => constraints.reduce(extend, alternative));
    for (const { pool, softTaint } of candidates) {
      const taint = avoidsTaints ? softTaint : undefined;
      const alternative = taint ? undefined : firstMet(pool, ways);
      if (alternative) return { pool, softTaint, alternative };
      if (!trace.enabled) continue;
      const why = taint ? describeTaint(taint) : ways[0] && describeConflict(pool, ways[0]);
      trace.note(`${pool.title} ${why}`);
    }
  }
  return undefined;
}

function softConstraintsOf({ preferences }: PodNeeds): SoftConstraint[] {
  return [
    ...preferences.map(({ type, title, requirements }) => ({
      ...demand(title, requirements),
      type,
    })),
    { ...demand('the avoidance of PreferNoSchedule taints', []), type: 'taints' as const },
  ].map((constraint, position) => ({ ...constraint, position }));
}

function summarize(
  fit: Fit,
  dropped: readonly SoftConstraint[],
  kept: readonly SoftConstraint[],
): RelaxedFit {
  return {
    ...fit,
    relaxation: dropped.map(({ position }) => position),
    relaxed: dropped.flatMap((constraint) => {
      if (constraint.type !== 'taints') return [describeConstraint(constraint)];
      return fit.softTaint ? [`the avoidance of taint ${formatTaint(fit.softTaint)}`] : [];
    }),
    unjudged: kept.filter(({ type }) => type === 'placement').map(describeConstraint),
  };
}

function describeConstraint({ type, title, labels }: SoftConstraint): string {
  if (type !== 'node') return title;
  return `${title} for ${[...labels].map(([key, set]) => describeLabel(key, set)).join(' and ')}`;
}

import type { Trace } from '../../admission/trace.js';
import { formatTaint, type Taint } from '../../kube/tolerations.js';
import {
  demand,
  extend,
  groupByTerm,
  totalSize,
  type Alternative,
  type Demand,
} from './alternative.js';
import { lengthOf } from './label-sets.js';
import { describeConflict, describeTaint, firstMet } from './match.js';
import type { PodNeeds } from './pod-needs.js';
import type { Pool } from './pool.js';
import type { Relaxation } from './preferences.js';
import { describeLabel } from './value-set.js';

/** One thing that a pod can give up. */
interface Step extends Demand {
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
  const steps = stepsOf(search.needs);
  let dropped = remembered.flatMap((position) => steps[position] ?? []);
  for (;;) {
    const kept = steps.filter((step) => !dropped.includes(step));
    // Lighter node preferences are often fallbacks for the heaviest, and would contradict it.
    const lighter = kept.filter(({ type }) => type === 'node').slice(1);
    const hard = kept.filter((step) => !lighter.includes(step));
    const fit = firstFit(search, hard);
    if (fit) return summarize(addLighter(search, fit, { hard, lighter, dropped }), dropped, kept);
    const [step] = kept;
    if (step === undefined) throw new Error('no candidate meets the hard constraints');
    // What gave way to this preference is its fallback, and gets its turn now.
    if (step.type === 'node')
      dropped = dropped.filter(({ type, position }) => type !== 'node' || position < step.position);
    drop(search, step, dropped);
  }
}

/** Keeps each lighter node preference that some pool can meet as well. */
function addLighter(
  search: Search,
  first: Fit,
  { hard, lighter, dropped }: Record<'hard' | 'lighter' | 'dropped', Step[]>,
): Fit {
  let fit = first;
  for (const step of lighter) {
    const better = firstFit(search, [...hard, step]);
    if (better) hard.push(step);
    else drop(search, step, dropped);
    fit = better ?? fit;
  }
  return fit;
}

function drop({ trace }: Search, step: Step, dropped: Step[]): void {
  dropped.push(step);
  if (trace.enabled) trace.note(`relaxing ${describeStep(step)}`);
}

/** Terms in the pod's order, then pools in theirs, then the volumes' terms. */
function firstFit(
  { alternatives, candidates, trace }: Search,
  steps: readonly Step[],
): Fit | undefined {
  const avoidsTaints = steps.some(({ type }) => type === 'taints');
  for (const ofTerm of groupByTerm(alternatives)) {
    const ways = ofTerm.map((alternative) => steps.reduce(extend, alternative));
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

function stepsOf({ preferences }: PodNeeds): Step[] {
  return [
    ...preferences.map(({ type, title, requirements }) => ({
      ...demand(title, requirements),
      type,
    })),
    { ...demand('the avoidance of PreferNoSchedule taints', []), type: 'taints' as const },
  ].map((step, position) => ({ ...step, position }));
}

function summarize(fit: Fit, dropped: readonly Step[], kept: readonly Step[]): RelaxedFit {
  return {
    ...fit,
    relaxation: dropped.map(({ position }) => position),
    relaxed: dropped.flatMap((step) => {
      if (step.type !== 'taints') return [describeStep(step)];
      return fit.softTaint ? [`the avoidance of taint ${formatTaint(fit.softTaint)}`] : [];
    }),
    unjudged: kept.filter(({ type }) => type === 'placement').map(describeStep),
  };
}

function describeStep({ type, origin, labels }: Step): string {
  if (type !== 'node') return origin;
  return `${origin} for ${[...labels].map(([key, set]) => describeLabel(key, set)).join(' and ')}`;
}

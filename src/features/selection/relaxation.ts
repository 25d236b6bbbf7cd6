import type { Trace } from '../../admission/trace.js';
import { formatTaint } from '../../kube/tolerations.js';
import { demand, extend, totalSize, type Alternative, type Demand } from './alternative.js';
import { describeConflict, describeTaint, firstMet, untolerated } from './match.js';
import type { PodNeeds } from './pod-needs.js';
import type { Pool } from './pool.js';
import type { Relaxation } from './preferences.js';
import { describeLabel } from './value-set.js';

/** One thing that a pod can give up. */
interface Step extends Demand {
  readonly position: number;
  readonly type: 'node' | 'placement' | 'taints';
}

interface Fit {
  readonly pool: Pool;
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

export interface Search {
  readonly needs: PodNeeds;
  readonly alternatives: readonly Alternative[];
  /** Those that meet the hard constraints, in order. There is at least one. */
  readonly pools: readonly Pool[];
  readonly trace: Trace;
}

/** An upper bound on the keys and values that `relax` compares with each pool. */
export function costOfRelaxing(needs: PodNeeds, alternatives: readonly Alternative[]): number {
  const preferred = needs.preferences
    .flatMap(({ requirements }) => requirements)
    .reduce((size, { values }) => size + 1 + values.length, needs.preferences.length);
  return (
    (totalSize(alternatives) + preferred * alternatives.length) * (needs.preferences.length + 1)
  );
}

/**
 * Karpenter's Preferences.Relax: treats preferences as hard, and drops one at a time until a pool
 * fits. Every required term is tried at each level, so none is lost on the way.
 */
export function relax(search: Search, remembered: Relaxation): RelaxedFit | undefined {
  const steps = stepsOf(search.needs);
  const dropped = remembered.flatMap((position) => steps[position] ?? []);
  const kept = steps.filter((step) => !dropped.includes(step));
  for (;;) {
    // Lighter node preferences are often fallbacks for the heaviest, and would contradict it.
    const lighter = kept.filter(({ type }) => type === 'node').slice(1);
    const hard = kept.filter((step) => !lighter.includes(step));
    const fit = firstFit(search, hard);
    if (fit)
      return summarize(search, addLighter(search, fit, { hard, lighter, dropped }), dropped, kept);
    const step = kept.shift();
    if (step === undefined) return undefined;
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
function firstFit(search: Search, steps: readonly Step[]): Fit | undefined {
  const { needs, pools, trace } = search;
  const avoidsTaints = steps.some(({ type }) => type === 'taints');
  const alternatives = search.alternatives.map((alternative) => steps.reduce(extend, alternative));
  for (const term of new Set(alternatives.map((alternative) => alternative.term))) {
    const ways = alternatives.filter((alternative) => alternative.term === term);
    for (const pool of pools) {
      const taint = avoidsTaints ? untolerated(pool, needs, 'soft') : undefined;
      const alternative = taint ? undefined : firstMet(pool, ways);
      if (alternative) return { pool, alternative };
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

function summarize(
  { needs }: Search,
  fit: Fit,
  dropped: readonly Step[],
  kept: readonly Step[],
): RelaxedFit {
  const taint = untolerated(fit.pool, needs, 'soft');
  return {
    ...fit,
    relaxation: dropped.map(({ position }) => position),
    relaxed: dropped.flatMap((step) => {
      if (step.type !== 'taints') return [describeStep(step)];
      return taint ? [`the avoidance of taint ${formatTaint(taint)}`] : [];
    }),
    unjudged: kept.filter(({ type }) => type === 'placement').map(describeStep),
  };
}

function describeStep({ type, origin, labels }: Step): string {
  if (type !== 'node') return origin;
  return `${origin} for ${[...labels].map(([key, set]) => describeLabel(key, set)).join(' and ')}`;
}

import type { Trace } from '../../../admission/trace.js';
import { lengthOf, unsatisfiableKey, type LabelSets } from '../../../kube/label-sets.js';
import type { Requirements } from '../../../kube/node-selector.js';
import { ANYTHING, countValues, has } from '../../../kube/value-set.js';
import type { ResolvedVolume } from '../../../kube/volume-terms.js';
import { HOSTNAME } from '../labels.js';
import type { PodNeeds } from '../pods/pod-needs.js';
import type { Pool } from '../pools/pool.js';
import {
  alternativesOf,
  describeDemands,
  firstOfEachTerm,
  type Alternative,
} from './alternative.js';
import type { ClusterFacts } from './cluster-facts.js';
import {
  describeConflict,
  describeNarrowing,
  firstMet,
  whyRuledOut,
  unjudgedSize,
  unknownDevice,
  untolerated,
} from './match.js';
import type { Relaxation } from './preferences.js';
import { costOfRelaxing, relax, type RelaxedFit } from './relaxation.js';
import { spreadRequirements } from './spread.js';
import { unjudgedVolumeRules } from './volume-rules.js';
import { injectVolumeTopology } from './volume-topology.js';

export interface SelectionInput extends ClusterFacts {
  readonly needs: PodNeeds;
  /** As `rankPools` gives them. */
  readonly pools: readonly Pool[];
  /** Preferences that are already given up. */
  readonly relaxation: Relaxation;
}

export interface Selected {
  readonly result: 'pool-selected';
  readonly pool: Pool;
  /** All that the pod asks of the node's labels. */
  readonly labels: LabelSets;
  /** The labels that the node must have, where the pool has a choice. */
  readonly narrowed: readonly string[];
  readonly relaxation: Relaxation;
  readonly relaxed: readonly string[];
  readonly unjudged: readonly string[];
}

export interface Rejected {
  readonly result: 'no-pool-fits';
  readonly pools: readonly Pool[];
  /** To follow the pool's title. It is worded on demand, because an Event has room for few. */
  readonly whyNot: (pool: Pool) => string;
}

export type Selection =
  | Selected
  | Rejected
  | { readonly result: 'pod-unsatisfiable'; readonly why: string }
  | { readonly result: 'not-provisionable'; readonly why: string }
  | { readonly result: 'pool-not-judged'; readonly why: string; readonly otherwise?: Pool };

/**
 * The most keys and values to compare with each pool, so that no pod holds up the others. Three terms
 * of 200 instance types each, with five preferences, come to 4,000.
 */
const MAX_COST = 5000;
/** What a term or a toleration costs by itself, in the same unit. */
const ENTRY_COST = 10;
const MAX_TERMS_SHOWN = 4;

const TOO_COMPLEX: Selection = {
  result: 'pool-not-judged',
  why: "The pod's terms, preferences and volumes have too many combinations to try",
};

/** Which pool can take a pod, or why none can. It is pure, and changes nothing that it is given. */
export function selectPool(input: SelectionInput, trace: Trace): Selection {
  const { needs, volumes, pools, repelled } = input;
  const spread = spreadRequirements(input.spread);
  if (costOfReading(needs, [...spread, ...repelled]) > MAX_COST) return TOO_COMPLEX;
  const alternatives = injectVolumeTopology(
    alternativesOf(needs, spread, repelled),
    volumes,
    MAX_COST,
  );
  if (alternatives === undefined || costOfRelaxing(needs, alternatives) > MAX_COST)
    return TOO_COMPLEX;
  const why = contradiction(alternatives, volumes);
  trace.check("some node could meet the pod's hard constraints", why === undefined);
  if (why !== undefined)
    return unlessClaimMayBindElsewhere(input, { result: 'pod-unsatisfiable', why });
  const host = existingHost(alternatives, input.hostnames);
  if (host !== undefined)
    return { result: 'not-provisionable', why: `The pod is tied to the existing node ${host}.` };

  // Labels first: they rule most pools out, and without wording a reason.
  const usable = pools.filter(
    (pool) => firstMet(pool, alternatives) !== undefined && whyRuledOut(pool, needs) === undefined,
  );
  const terms = firstOfEachTerm(alternatives);
  const whyNot = (pool: Pool): string => whyRuledOut(pool, needs) ?? conflicts(pool, terms);
  for (const pool of trace.enabled ? pools : [])
    trace.note(`${pool.title} ${usable.includes(pool) ? 'meets them' : whyNot(pool)}`);
  trace.check('a pool meets the hard constraints', usable.length > 0);
  if (usable.length === 0)
    return unlessClaimMayBindElsewhere(input, { result: 'no-pool-fits', pools, whyNot });

  // A pool that is known to have the pod's devices goes before a heavier one that may not.
  const sure = usable.filter((pool) => unknownDevice(pool, needs) === undefined);
  const candidates = (sure.length > 0 ? sure : usable).map((pool) => ({
    pool,
    softTaint: untolerated(pool, needs, 'soft'),
  }));
  const fit = relax({ needs, alternatives, candidates, trace }, input.relaxation);
  return conclude(input, fit, trace);
}

/** The size of the pod's constraints, counted before any is built. Each term repeats those that always hold. */
function costOfReading(
  { nodeSelector, terms = [[]], tolerations }: PodNeeds,
  fromOtherPods: Requirements,
): number {
  const always = ENTRY_COST + nodeSelector.length + lengthOf(fromOtherPods);
  return terms.reduce(
    (cost, term) => cost + always + lengthOf(term),
    ENTRY_COST * tolerations.length,
  );
}

/** A class's topology rules nothing out while the claim may still get one of the existing volumes. */
function unlessClaimMayBindElsewhere(
  { mayBindElsewhere }: SelectionInput,
  refusal: Selection,
): Selection {
  if (mayBindElsewhere === undefined) return refusal;
  const why = `The pod's claim ${mayBindElsewhere} may get an existing volume outside its class's allowedTopologies`;
  return { result: 'pool-not-judged', why };
}

/** One of the pod's hosts, if it will have no other than those that it or its volumes name. */
function existingHost(
  alternatives: readonly Alternative[],
  hostnames: readonly string[],
): string | undefined {
  if (hostnames.length === 0) return undefined;
  const sets = alternatives.map(({ labels }) => labels.get(HOSTNAME) ?? ANYTHING);
  if (sets.some((set) => countValues(set) === undefined)) return undefined;
  return hostnames.find((hostname) => sets.some((set) => has(set, hostname)));
}

function conclude(
  { needs, volumes, volumeProblems }: SelectionInput,
  fit: RelaxedFit,
  trace: Trace,
): Selection {
  const { pool, alternative, relaxation, relaxed } = fit;
  trace.note(`${pool.title} is the first that fits`);
  const device = unknownDevice(pool, needs);
  const unknowns = [
    ...volumeProblems,
    ...(device ? [`No pool that fits is known to have ${device}`] : []),
    ...needs.undecidable.map((what) => `The pod's ${what} cannot be judged without placing pods`),
  ];
  if (
    !trace.check(
      'the answer depends on no unsettled claim, unknown device or other pod',
      unknowns.length === 0,
    )
  )
    return { result: 'pool-not-judged', why: unknowns.join('. '), otherwise: pool };
  return {
    result: 'pool-selected',
    pool,
    labels: alternative.labels,
    narrowed: describeNarrowing(pool, alternative.labels),
    relaxation,
    relaxed,
    unjudged: [
      ...unjudgedSize(pool, needs),
      ...(pool.spec.assumedReady
        ? ['readiness (the NodePool has no status, and is taken as ready)']
        : []),
      ...unjudgedVolumeRules(volumes),
      ...fit.unjudged,
    ],
  };
}

/** Contradictory alternatives have been pruned, unless there are no others. */
function contradiction(
  alternatives: readonly Alternative[],
  volumes: readonly ResolvedVolume[],
): string | undefined {
  if (alternatives.length === 0) {
    const nowhere = volumes.find(({ terms }) => terms.length === 0);
    const whose = nowhere ? `topology term of claim ${nowhere.claimName}` : 'required term';
    return `every ${whose} is empty, and an empty term matches no node`;
  }
  const texts: string[] = [];
  for (const alternative of alternatives.slice(0, MAX_TERMS_SHOWN)) {
    const key = unsatisfiableKey(alternative.labels);
    if (key === undefined) return undefined;
    texts.push(describeDemands(alternative, key));
  }
  return [...new Set(texts)].join('; ');
}

function conflicts(pool: Pool, terms: readonly Alternative[]): string {
  const texts = terms.slice(0, MAX_TERMS_SHOWN).map((term) => describeConflict(pool, term));
  if (terms.length > MAX_TERMS_SHOWN) texts.push('meets none of the later terms either');
  return [...new Set(texts)].join(', and ');
}

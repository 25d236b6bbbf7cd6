import type { JsonObject } from '../../../kube/json.js';
import { unsatisfiableKey, type LabelSets } from '../../../kube/label-sets.js';
import { isLabelKey, isLabelValue } from '../../../kube/names.js';
import type { NodeRequirement } from '../../../kube/node-selector.js';
import { readAmounts, type Amounts } from '../../../kube/pod-requests.js';
import { parseQuantity } from '../../../kube/quantity.js';
import { formatTaint, TAINT_EFFECTS, type Taint } from '../../../kube/tolerations.js';
import { countValues, problemWith } from '../../../kube/value-set.js';
import { HOSTNAME, normalize, stableLabelSets } from '../labels.js';
import type { Footprint } from '../pods/footprint.js';
import { describeLimit, reachedLimit, type AmountList } from './limits.js';
import type { LabelPatterns } from './providers.js';

/** Among equal weights, the kinds are tried in this order. */
const KINDS = ['pool', 'NodePool', 'Provisioner', 'NodeGroup'] as const;

export interface PoolRequirement extends NodeRequirement {
  readonly minValues?: number | undefined;
}

export interface PoolTaint extends Taint {
  /**
   * Set if only Nodes that have never served show the taint, and the first of them was created then.
   * It may be a start-up taint, so the pods for which those Nodes came keep waiting for them.
   */
  readonly unprovenSince?: number;
}

/** A DaemonSet's pod or a static pod. */
export interface DaemonPod extends Footprint {
  /** Such as "DaemonSet kube-system/proxy". */
  readonly title: string;
}

/** A pool as it was declared, in the same words for every kind. */
export interface PoolSpec {
  /** `pool` is an entry of `selection.pools`, and a `NodeGroup` was learnt from its Nodes. */
  readonly kind: (typeof KINDS)[number];
  readonly name: string;
  readonly uid: string;
  readonly weight: number;
  /** Labels are here too, as In with one value. */
  readonly requirements: readonly PoolRequirement[];
  /** Labels that its nodes can have with any value, unless the requirements say otherwise. */
  readonly wellKnown: LabelPatterns;
  readonly taints: readonly PoolTaint[];
  readonly limits: JsonObject;
  readonly nodeSize: JsonObject;
  /** The pods that a new node starts with. Only a pool with a scale target has the list. */
  readonly daemons?: readonly DaemonPod[];
  /** Why a sound pool takes no pods, such as "is not Ready". */
  readonly inactive?: string | undefined;
  /** It is a manifest, with no status to say whether it is ready. */
  readonly assumedReady?: boolean;
}

/** Why a pool's scale target can give it no more nodes. `why` follows the pool's title. */
export interface ScalingBlock {
  /** The reason of its Event. */
  readonly reason: 'PoolAtMaxNodes' | 'NodesTimedOut' | 'ScaleTargetUnusable';
  readonly why: string;
}

/** Of its usage only what bears on a decision is kept, so a pool with no limits rarely changes. */
export interface PoolFacts {
  readonly spec: PoolSpec;
  readonly remaining: AmountList;
  readonly devicesInUse?: readonly string[];
  readonly block?: ScalingBlock | undefined;
}

export const POOL_STATES = ['open', 'full', 'inactive', 'invalid'] as const;

/** A pool made ready for matching. */
export interface Pool {
  readonly spec: PoolSpec;
  /** Such as "NodePool general". */
  readonly title: string;
  readonly state: (typeof POOL_STATES)[number];
  /** Why it is not open, to follow its title. */
  readonly closed: string | undefined;
  /** Set if nothing but its scale target keeps it closed. */
  readonly block?: ScalingBlock;
  readonly labels: LabelSets;
  readonly minValues: ReadonlyMap<string, number>;
  readonly nodeSize: Amounts;
  readonly wellKnown: LabelPatterns;
  /** What is left of each limit. */
  readonly remaining: Amounts;
  /** For a pool of unknown size: the devices that it has a limit for, or has in use. */
  readonly devices: ReadonlySet<string>;
}

/** The pools in the order in which they are tried. */
export function rankPools(facts: readonly PoolFacts[], wellKnown: LabelPatterns): Pool[] {
  const pools = facts.map((each) => compile(each, wellKnown));
  return pools.sort(({ spec: left }, { spec: right }) => {
    // Karpenter took the first name among Provisioners, and takes the last among NodePools.
    const byName = (left.name < right.name ? -1 : 1) * (left.kind === 'NodePool' ? -1 : 1);
    return (
      right.weight - left.weight || KINDS.indexOf(left.kind) - KINDS.indexOf(right.kind) || byName
    );
  });
}

function compile(facts: PoolFacts, wellKnown: LabelPatterns): Pool {
  const { spec, remaining, devicesInUse = [], block } = facts;
  const labels = stableLabelSets(spec.requirements);
  const minValues = new Map<string, number>();
  for (const requirement of spec.requirements) {
    const { key } = normalize(requirement);
    if (requirement.minValues)
      minValues.set(key, Math.max(requirement.minValues, minValues.get(key) ?? 0));
  }
  const pool = {
    spec,
    title: `${spec.kind} ${spec.name}`,
    labels,
    minValues,
    nodeSize: readAmounts(spec.nodeSize),
    wellKnown: [...spec.wellKnown, ...wellKnown],
    remaining: new Map(remaining),
    devices: new Set([...Object.keys(spec.limits), ...devicesInUse]),
  };
  const problem = declarationFlaw(spec) ?? contradiction(labels, minValues);
  if (problem) return { ...pool, state: 'invalid', closed: `is invalid: ${problem}` };
  if (spec.inactive) return { ...pool, state: 'inactive', closed: spec.inactive };
  const reached = reachedLimit(remaining, pool.nodeSize);
  if (reached !== undefined) {
    const closed = `is at its limit of ${describeLimit(spec.limits, reached)}`;
    return { ...pool, state: 'full', closed };
  }
  if (block === undefined) return { ...pool, state: 'open', closed: undefined };
  const state = block.reason === 'PoolAtMaxNodes' ? 'full' : 'inactive';
  return { ...pool, state, closed: block.why, block };
}

function declarationFlaw({ requirements, taints, limits }: PoolSpec): string | undefined {
  for (const requirement of requirements) {
    const problem = requirementFlaw(requirement);
    if (problem) return problem;
  }
  const taint = taints.find(
    ({ key, value, effect }) =>
      !isLabelKey(key) || !isLabelValue(value) || !TAINT_EFFECTS.some((known) => known === effect),
  );
  if (taint) return `taint ${formatTaint(taint)} is malformed`;
  const limit = Object.keys(limits).find((name) => (parseQuantity(limits[name]) ?? -1n) < 0n);
  return limit === undefined ? undefined : `its ${limit} limit is not a quantity of 0 or more`;
}

function requirementFlaw(requirement: NodeRequirement): string | undefined {
  const { key, values } = requirement;
  if (!isLabelKey(key)) return `"${key}" is not a label key`;
  if (key === HOSTNAME) return `${key} belongs to one node, not to a pool`;
  const problem = problemWith(requirement);
  if (problem) return `on ${key}, ${problem}`;
  const value = values.find((text) => !isLabelValue(text));
  return value === undefined ? undefined : `on ${key}, "${value}" is not a label value`;
}

function contradiction(labels: LabelSets, minValues: Pool['minValues']): string | undefined {
  const unsatisfiable = unsatisfiableKey(labels);
  if (unsatisfiable) return `its labels and requirements on ${unsatisfiable} are unsatisfiable`;
  for (const [key, set] of labels) {
    const wanted = minValues.get(key) ?? 0;
    if ((countValues(set) ?? Infinity) < wanted)
      return `it allows fewer values of ${key} than its minValues of ${wanted}`;
  }
  return undefined;
}

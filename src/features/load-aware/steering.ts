import type { JsonObject } from '../../kube/json.js';
import { affinityTestOf, repellingTaint } from '../../kube/node-match.js';
import type { Pod } from '../../kube/objects.js';
import { podRequests, type Amounts } from '../../kube/pod-requests.js';
import { isSoft } from '../../kube/spread.js';
import { tolerationsOf } from '../../kube/tolerations.js';
import { asString, itemsOf } from '../../kube/unchecked.js';
import { BoundedMap } from '../../runtime/bounded-map.js';
import { summarise } from '../../runtime/summarise.js';
import { estimatesOf, type Candidates } from './estimates.js';
import { isHot, type ClusterLoad, type LoadOptions, type SizedNode } from './load-table.js';
import { isEven, namedOf, penaltiesOf, type Penalty, type PenaltyOptions } from './penalties.js';
import { inTiers, termsOf } from './terms.js';

/** Each node is tested against all of a pod's constraints. */
export const MAX_CONSTRAINT_BYTES = 16 * 1024;
const REMEMBERED_KINDS = 256;

/**
 * Among this many nodes for each that may be named, steering adds about 5% at most to any node's pods.
 * Nodes of unknown usage are then passed over, since a large cluster always has enough to use up the names.
 */
const MANY_NODES_PER_NAME = 20;

export type SteeringOptions = PenaltyOptions & Pick<LoadOptions, 'thresholds'>;

/** What one kind of pod is told, at one moment. */
export interface Steering {
  /** How many nodes with fresh usage the pod can run on. */
  readonly candidates: number;
  readonly penalties: readonly Penalty[];
  readonly terms: readonly JsonObject[];
  readonly detail: string;
  /** Set if there are no terms. */
  readonly whyNot?: 'load-is-even' | 'no-room-elsewhere' | 'too-many-to-avoid';
}

/** Pods with the same constraints share a Steering, so most reviews cost no pass over the nodes. */
export class SteeringCache {
  readonly #options: SteeringOptions;
  readonly #byLoad = new WeakMap<ClusterLoad, BoundedMap<string, Steering>>();

  constructor(options: SteeringOptions) {
    this.#options = options;
  }

  /** Undefined if the pod's constraints are too large to judge. */
  get(pod: Pod, load: ClusterLoad): Steering | undefined {
    const key = JSON.stringify(constraintsOf(pod));
    if (key.length > MAX_CONSTRAINT_BYTES) return undefined;
    let known = this.#byLoad.get(load);
    if (!known) this.#byLoad.set(load, (known = new BoundedMap(REMEMBERED_KINDS)));
    let steering = known.get(key);
    if (!steering) known.set(key, (steering = steeringOf(pod, load, this.#options)));
    return steering;
  }
}

/** Everything that `steeringOf` reads of a pod. */
function constraintsOf({ spec }: Pod): unknown[] {
  return [
    spec?.nodeSelector,
    spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    spec?.tolerations,
    spec?.topologySpreadConstraints,
    spec?.resources,
    spec?.overhead,
    itemsOf(spec?.containers).map(({ resources }) => resources),
    itemsOf(spec?.initContainers).map(({ resources, restartPolicy }) => [resources, restartPolicy]),
  ];
}

function steeringOf(pod: Pod, load: ClusterLoad, options: SteeringOptions): Steering {
  const requests = podRequests(pod);
  const candidates = candidatesOf(pod, requests, load, options.maxNodes);
  const none = { candidates: candidates.nodes.length, penalties: [], terms: [], detail: '' };
  const estimates = estimatesOf(candidates, requests, options.thresholds);
  if (estimates.length === 0) return { ...none, whyNot: 'load-is-even' };

  const spreadKeys = itemsOf(pod.spec?.topologySpreadConstraints)
    .filter(isSoft)
    .map(({ topologyKey }) => asString(topologyKey) ?? '');
  const deserved = penaltiesOf(estimates, spreadKeys, options.weight);
  if (!inTiers(deserved).some(isForHotNode))
    return { ...none, whyNot: isEven(estimates) ? 'load-is-even' : 'no-room-elsewhere' };
  const penalties = inTiers(namedOf(deserved, estimates.length, options.maxNodes));
  if (!penalties.some(isForHotNode)) {
    const detail = `Not steered: the pod would have to avoid ${deserved.length} nodes, and loadAware.maxNodes is ${options.maxNodes}.`;
    return { ...none, whyNot: 'too-many-to-avoid', detail };
  }
  const names = penalties.map(({ node }) => node.name).sort();
  const detail = `The pod prefers nodes other than ${summarise(names)}.`;
  return { ...none, penalties, terms: termsOf(penalties), detail };
}

/** Small and unmeasured nodes are avoided only to keep a hot node's pods off them. */
function isForHotNode({ measured }: Penalty): boolean {
  return measured !== undefined && isHot(measured);
}

/** The nodes that could take the pod if they were empty. */
function candidatesOf(
  pod: Pod,
  requests: Amounts,
  load: ClusterLoad,
  maxNodes: number,
): Candidates {
  const isAllowed = affinityTestOf(pod);
  const tolerations = tolerationsOf(pod);
  const amounts = [...requests];
  const suits = ({ node, allocatable }: SizedNode): boolean =>
    !node.notReady &&
    isAllowed(node) &&
    !repellingTaint(node.taints, tolerations) &&
    amounts.every(([resource, amount]) => amount <= (allocatable.get(resource) ?? 0n));
  const nodes = load.nodes.filter(suits);
  const isLarge = nodes.length >= MANY_NODES_PER_NAME * maxNodes;
  return { nodes, unmeasured: isLarge ? [] : load.unmeasured.filter(suits) };
}

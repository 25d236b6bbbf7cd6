import type { JsonObject } from '../../kube/json.js';
import { affinityTestOf, repellingTaint, termTestOf } from '../../kube/node-match.js';
import { isEmptyTerm, preferredTermsOf, readTerm } from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { podRequests } from '../../kube/pod-requests.js';
import { isSoft } from '../../kube/spread.js';
import { tolerationsOf } from '../../kube/tolerations.js';
import { asNumber, asString, itemsOf } from '../../kube/unchecked.js';
import { BoundedMap } from '../../runtime/bounded-map.js';
import { summarise } from '../../runtime/summarise.js';
import { isLoadAwareTerm } from '../load-aware-term.js';
import { isHot, type ClusterLoad, type NodeLoad } from './load-table.js';
import { penaltiesOf, type Penalty, type PenaltyOptions } from './penalties.js';
import { inTiers, termsOf, type Preference } from './terms.js';

/** Each node is tested against all of a pod's constraints, and its preference is copied into each term. */
export const MAX_CONSTRAINT_BYTES = 16 * 1024;
const REMEMBERED_KINDS = 256;

/** What one kind of pod is told, at one moment. */
export interface Steering {
  /** How many nodes with fresh usage the pod can run on. */
  readonly candidates: number;
  readonly penalties: readonly Penalty[];
  readonly terms: readonly JsonObject[];
  readonly detail: string;
}

/** The pod's preferred terms that are not Berth's. The scheduler ignores an empty one. */
export function ownPreferencesOf(pod: Pod): Preference[] {
  return preferredTermsOf(pod)
    .filter((term) => !isLoadAwareTerm(term))
    .map((term) => ({ ...readTerm(term.preference), weight: asNumber(term.weight) ?? 0 }))
    .filter((term) => !isEmptyTerm(term));
}

/** Pods with the same constraints share a Steering, so most reviews cost no pass over the nodes. */
export class SteeringCache {
  readonly #options: PenaltyOptions;
  readonly #byLoad = new WeakMap<ClusterLoad, BoundedMap<string, Steering>>();

  constructor(options: PenaltyOptions) {
    this.#options = options;
  }

  /** Undefined if the pod's constraints are too large to judge. */
  get(pod: Pod, own: Preference | undefined, load: ClusterLoad): Steering | undefined {
    const key = JSON.stringify([own, constraintsOf(pod)]);
    if (key.length > MAX_CONSTRAINT_BYTES) return undefined;
    let known = this.#byLoad.get(load);
    if (!known) this.#byLoad.set(load, (known = new BoundedMap(REMEMBERED_KINDS)));
    let steering = known.get(key);
    if (!steering) known.set(key, (steering = steeringOf(pod, own, load, this.#options)));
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

function steeringOf(
  pod: Pod,
  own: Preference | undefined,
  load: ClusterLoad,
  options: PenaltyOptions,
): Steering {
  const candidates = candidatesOf(pod, own, load.nodes);
  const spreadKeys = itemsOf(pod.spec?.topologySpreadConstraints)
    .filter(isSoft)
    .map(({ topologyKey }) => asString(topologyKey) ?? '');
  const penalties = candidates.some(isHot)
    ? inTiers(penaltiesOf(candidates, spreadKeys, options))
    : [];
  const names = penalties.map(({ node }) => node.node.name).sort();
  return {
    candidates: candidates.length,
    penalties,
    terms: penalties.length > 0 ? termsOf(penalties, own) : [],
    detail: `The pod prefers nodes other than ${summarise(names)}.`,
  };
}

/** The nodes that could take the pod if they were empty, and that it prefers. */
function candidatesOf(
  pod: Pod,
  own: Preference | undefined,
  nodes: readonly NodeLoad[],
): NodeLoad[] {
  const isAllowed = affinityTestOf(pod);
  const isPreferred = own && termTestOf(own);
  const tolerations = tolerationsOf(pod);
  const requests = [...podRequests(pod)];
  return nodes.filter(
    ({ node, allocatable }) =>
      !node.notReady &&
      isAllowed(node) &&
      (isPreferred?.(node) ?? true) &&
      !repellingTaint(node.taints, tolerations) &&
      requests.every(([resource, amount]) => amount <= (allocatable.get(resource) ?? 0n)),
  );
}

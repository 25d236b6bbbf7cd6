/** Which Nodes can reach a pod's volumes, by the scheduler's rules and under any key. */

import type { Outcome } from '../../admission/outcome.js';
import type { Trace } from '../../admission/trace.js';
import type { NodeFacts } from '../../cluster/nodes.js';
import type { StringMap } from '../../kube/json.js';
import { HOSTNAME } from '../../kube/label-keys.js';
import {
  affinityTestOf,
  labelTestOf,
  repellingTaint,
  type NodeTest,
} from '../../kube/node-match.js';
import type { Pod } from '../../kube/objects.js';
import { ZONE_LABELS } from '../../kube/storage.js';
import { formatTaint, tolerationsOf, type Toleration } from '../../kube/tolerations.js';
import type { ResolvedVolume } from '../../kube/volume-terms.js';
import { summarise } from '../../runtime/summarise.js';
import { reasons } from './reasons.js';
import { alternativesOf, describe } from './zone-conflict.js';
import { standardKeyOf } from './zone-keys.js';

const CORDON_KEY = 'node.kubernetes.io/unschedulable';
const NOT_READY_KEYS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** The first step that leaves the pod no node, if one does. Room for its requests is not judged. */
export function whyNoNode(
  pod: Pod,
  volumes: readonly ResolvedVolume[],
  nodes: readonly NodeFacts[],
  trace: Trace,
): Outcome | undefined {
  let reaching = nodes;
  for (const volume of volumes) {
    const reaches = reachTestOf(volume);
    if (!trace.check(`some node can reach claim ${volume.claimName}`, nodes.some(reaches)))
      return unreachable(volume);
    reaching = reaching.filter(reaches);
  }
  const claims = volumes.map(describeClaim).join(' and ');
  if (!trace.check('one node can reach all of the claims', reaching.length > 0))
    return { reason: reasons['topology-conflict'], detail: `No node can reach ${claims} at once.` };

  const allowed = reaching.filter(affinityTestOf(pod));
  if (!trace.check("one of those meets the pod's selector and affinity", allowed.length > 0)) {
    const own = describe({ who: 'the pod', terms: alternativesOf(pod) });
    const detail = `No node suits both ${own} and ${claims}.`;
    return { reason: reasons['topology-conflict'], detail };
  }

  const tolerations = tolerationsOf(pod);
  const obstacles = allowed.flatMap((node) => obstacleOf(node, tolerations) ?? []);
  if (trace.check('one of those takes the pod', obstacles.length < allowed.length))
    return undefined;
  return {
    reason: reasons['volume-nodes-unavailable'],
    detail: `No node that can reach ${claims} takes the pod: ${summarise(obstacles)}.`,
  };
}

function unreachable(volume: ResolvedVolume): Outcome {
  const reason = reasons['volume-unreachable'];
  const isOnOneNode =
    volume.volume?.source === 'local' || volume.terms.flat().some(({ key }) => key === HOSTNAME);
  const detail = `No node can reach ${describeClaim(volume)}`;
  if (!isOnOneNode) return { reason, detail: `${detail}: there is no node with those labels.` };
  return {
    reason,
    detail: `${detail}: its disk is on a node that is not in the cluster.`,
    remedy: `Bring that node back. If it is gone for good, so is the data: delete claim ${volume.claimName} and the pod, to start with an empty disk.`,
  };
}

function reachTestOf({ terms, volume }: ResolvedVolume): NodeTest {
  // For an in-tree volume, the scheduler swaps the zone keys for those of its CSI driver.
  const isTranslated = volume?.source === 'in-tree';
  const tests = terms.map((term) =>
    labelTestOf(
      isTranslated ? term.map((each) => ({ ...each, key: standardKeyOf(each.key) })) : term,
    ),
  );
  return (node) => {
    const seen = isTranslated ? { name: node.name, labels: standardised(node.labels) } : node;
    return tests.some((test) => test(seen)) && meetsZoneLabels(volume, node.labels);
  };
}

function standardised(labels: StringMap): StringMap {
  const renamed = Object.entries(labels).map(
    ([key, value]) => [standardKeyOf(key), value] as const,
  );
  return { ...Object.fromEntries(renamed), ...labels };
}

/** The scheduler's VolumeZone filter. It passes a node that has none of the zone and region labels. */
function meetsZoneLabels(volume: ResolvedVolume['volume'], labels: StringMap): boolean {
  if (!ZONE_LABELS.some((key) => key in labels)) return true;
  return (volume?.zoneLabels ?? []).every(({ key, values }) =>
    values.includes(labels[key] ?? labels[standardKeyOf(key)] ?? ''),
  );
}

function obstacleOf(node: NodeFacts, tolerations: readonly Toleration[]): string | undefined {
  const taint = repellingTaint(node.taints, tolerations);
  if (node.notReady || NOT_READY_KEYS.includes(taint?.key ?? ''))
    return `${node.name} is not ready`;
  if (taint === undefined) return undefined;
  return `${node.name} ${taint.key === CORDON_KEY ? 'is cordoned' : `has the taint ${formatTaint(taint)}`}`;
}

function describeClaim({ claimName, terms, volume }: ResolvedVolume): string {
  const labels = volume?.zoneLabels ?? [];
  return describe({ who: `claim ${claimName}`, terms: terms.map((term) => [...term, ...labels]) });
}

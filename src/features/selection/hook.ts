import type { Hook } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { POD_CREATE } from '../../admission/rule.js';
import type { Trace } from '../../admission/trace.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Reader } from '../../cluster/source.js';
import { readPodVolumes } from '../../cluster/volumes.js';
import { annotationOf } from '../../kube/metadata.js';
import { describeVolume, type ResolvedVolume } from '../../kube/volume-terms.js';
import { ConfiguredPools, hasLimits } from './configured-pools.js';
import { nodePoolSource, provisionerSource } from './karpenter.js';
import { describeSelection } from './message.js';
import { isUnschedulable, NODE_POOL_ANNOTATION, whyNotProvisionable } from './pending-pod.js';
import { readNeeds } from './pod-needs.js';
import { rankPools, type Pool } from './pool.js';
import { reasons } from './reasons.js';
import { selectPool } from './select.js';
import type { PoolSettings } from './settings.js';
import { selectionSources } from './sources.js';

export const selectionScope = { feature: 'selection', entries: [POD_CREATE] } as const;

interface Facts {
  readonly pools: readonly Pool[];
  readonly volumes: readonly ResolvedVolume[];
}

/** Shows what the controller would decide for a pod that has all its preferences. */
export function selectionHook(settings: readonly PoolSettings[]): Hook<Facts> {
  // A command asks one reader about all of its pods, and ranking can mean adding up every Node.
  const ranked = new WeakMap<Reader, Promise<Pool[]>>();
  return {
    scope: selectionScope,
    mode: 'explain',
    sources: selectionSources(settings),
    async gather({ namespace, object: pod }, reader) {
      if (whyNotProvisionable(pod) !== undefined) return { pools: [], volumes: [] };
      const pools = ranked.get(reader) ?? readPools(settings, reader);
      ranked.set(reader, pools);
      return { pools: await pools, volumes: await readPodVolumes(reader, { namespace, pod }) };
    },
    decide,
  };
}

async function readPools(settings: readonly PoolSettings[], reader: Reader): Promise<Pool[]> {
  const configured = new ConfiguredPools(settings);
  if (settings.some(hasLimits)) await configured.addNodes(await reader.list(nodeSource));
  const objects = await Promise.all([reader.list(nodePoolSource), reader.list(provisionerSource)]);
  return rankPools([...configured.facts(), ...objects.flat()]);
}

function decide({ object: pod }: AdmissionRequest, facts: Facts, trace: Trace): Outcome {
  const useless = whyNotProvisionable(pod);
  if (!trace.check('the pod could use a new node', useless === undefined))
    return { reason: reasons['not-provisionable'], detail: useless };
  if (!isUnschedulable(pod))
    trace.note(
      'the scheduler has not marked the pod unschedulable; what follows is for when it does',
    );
  const annotation = annotationOf(pod, NODE_POOL_ANNOTATION);
  if (annotation !== undefined) trace.note(`the pod has ${NODE_POOL_ANNOTATION}=${annotation}`);
  for (const volume of facts.volumes) trace.note(describeVolume(volume));

  const selection = selectPool({ ...facts, needs: readNeeds(pod), relaxation: [] }, trace);
  return { reason: reasons[selection.result], detail: describeSelection(selection) };
}

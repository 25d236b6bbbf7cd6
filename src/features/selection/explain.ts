import { creationOf } from '../../admission/creation.js';
import type { Outcome } from '../../admission/outcome.js';
import type { AdmissionRequest } from '../../admission/request.js';
import { POD_CREATE } from '../../admission/rule.js';
import { checkExcludeLabels, checkScope } from '../../admission/scope.js';
import type { Trace } from '../../admission/trace.js';
import type { Reader, Source } from '../../cluster/source.js';
import { annotationOf } from '../../kube/metadata.js';
import { describeVolume } from '../../kube/volume-terms.js';
import type { ObjectExplainer } from '../feature.js';
import { describeSelection, WOULD } from './decide/message.js';
import { isUnschedulable, NODE_POOL_ANNOTATION, whyNotProvisionable } from './pods/pending-pod.js';
import { scheduledPodSource, type ScheduledPod } from './pods/scheduled-pods.js';
import { readNeeds } from './pods/pod-needs.js';
import { rankPools, type Pool } from './pools/pool.js';
import { readConfiguredPools, scales } from './pools/configured.js';
import { nodePoolSource, provisionerSource } from './pools/karpenter.js';
import { reasons } from './reasons.js';
import { selectPool, type SelectionInput } from './decide/select.js';
import type { Settings } from './settings.js';
import { readClusterFacts } from './decide/cluster-facts.js';

export const selectionScope = { feature: 'selection', entries: [POD_CREATE] } as const;

type Facts = Omit<SelectionInput, 'relaxation'> | undefined;

/** What a command reads once for all of its pods. Ranking can mean adding up every Node. */
interface SharedReads {
  readonly pools: Promise<Pool[]>;
  readonly placed: Map<string, Source<ScheduledPod>>;
}

/** Shows what the controller would decide for a pod that has all its preferences. */
export function selectionExplainer(
  settings: Settings,
  excludeNamespaces: ReadonlySet<string>,
): ObjectExplainer {
  const sharedReads = new WeakMap<Reader, SharedReads>();
  const gather = async (
    { namespace, object: pod }: AdmissionRequest,
    reader: Reader,
  ): Promise<Facts> => {
    if (whyNotProvisionable(pod) !== undefined) return undefined;
    const shared: SharedReads = sharedReads.get(reader) ?? {
      pools: readPools(settings, reader),
      placed: new Map(),
    };
    sharedReads.set(reader, shared);
    const pools = await shared.pools;
    const source = shared.placed.get(namespace) ?? scheduledPodSource(namespace);
    shared.placed.set(namespace, source);
    const needs = readNeeds(pod);
    const cluster = await readClusterFacts(needs, pod, {
      namespace,
      reader,
      pods: needs.spread.length > 0 ? await reader.list(source) : [],
      readsBoundPods: scales(settings),
      claimsInUse: async () => new Set((await reader.list(source)).flatMap(({ claims }) => claims)),
    });
    return { ...cluster, needs, pools };
  };
  return async (object, reader, trace) => {
    const request = creationOf(object, '');
    if (request.target !== 'Pod') return undefined;
    return (
      checkScope(request, selectionScope, excludeNamespaces, trace) ??
      checkExcludeLabels(request, selectionScope, trace) ??
      decide(request, await gather(request, reader), trace)
    );
  };
}

async function readPools(settings: Settings, reader: Reader): Promise<Pool[]> {
  const facts = await Promise.all([
    readConfiguredPools(settings, reader),
    reader.list(nodePoolSource),
    reader.list(provisionerSource),
  ]);
  return rankPools(facts.flat(), settings.wellKnownLabels);
}

function decide({ object: pod }: AdmissionRequest, facts: Facts, trace: Trace): Outcome {
  const useless = whyNotProvisionable(pod);
  if (!trace.check('the pod could use a new node', useless === undefined) || facts === undefined)
    return { reason: reasons['not-provisionable'], detail: useless };
  if (!isUnschedulable(pod))
    trace.note(
      'the scheduler has not marked the pod unschedulable; what follows is for when it does',
    );
  const annotation = annotationOf(pod, NODE_POOL_ANNOTATION);
  if (annotation !== undefined) trace.note(`the pod has ${NODE_POOL_ANNOTATION}=${annotation}`);
  for (const volume of facts.volumes) trace.note(describeVolume(volume));

  const selection = selectPool({ ...facts, relaxation: [] }, trace);
  return { reason: reasons[selection.result], detail: describeSelection(selection, WOULD) };
}

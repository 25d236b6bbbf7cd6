import { EXCLUDE_LABEL } from '../../admission/rule.js';
import type { Reader, Source } from '../../cluster/source.js';
import type { StringMap } from '../../kube/json.js';
import { hasLabel } from '../../kube/label-selector.js';
import {
  annotationOf,
  isTerminating,
  labelOf,
  type Identity,
  type Key,
} from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { isFinished, isMirrorPod, nodeNameOf } from '../../kube/pod.js';
import { pods } from '../../kube/resources.js';
import { asString, asStringMap } from '../../kube/unchecked.js';
import { ADDRESS_ANNOTATIONS, ADDRESS_TYPES_ANNOTATION, DOMAINS } from './keys.js';
import { readersOf, recordedChanges, type Changes, type ContainerReads } from './variables.js';

/** What enrichment needs of a pod that has an enable label. */
export interface LabelledPod {
  readonly uid: string;
  readonly nodeName: string | undefined;
  /** Where it wants its address: one annotation for each enable label. */
  readonly addressKeys: readonly string[];
  readonly addressTypes: string | undefined;
  /** Only the address, under either domain, and the copies of node labels. */
  readonly annotations: StringMap;
  /** The containers that read any of those keys into a variable. */
  readonly readers: readonly ContainerReads[];
  readonly changes: Changes;
  readonly excluded: boolean;
  /** Finished, terminating or a mirror pod, so no container would read a new annotation. */
  readonly ignored: boolean;
}

export function addressKeysOf(pod: Pod): string[] {
  return DOMAINS.filter(({ enableLabel }) => labelOf(pod, enableLabel) === 'true').map(
    ({ addressAnnotation }) => addressAnnotation,
  );
}

/** Every annotation that holds a fact about the node. */
export function enrichmentKeys(nodeLabels: readonly string[]): string[] {
  return [...ADDRESS_ANNOTATIONS, ...nodeLabels];
}

export function readPod(pod: Pod, nodeLabels: readonly string[]): LabelledPod {
  const keys = enrichmentKeys(nodeLabels);
  return {
    uid: asString(pod.metadata?.uid) ?? '',
    nodeName: nodeNameOf(pod),
    addressKeys: addressKeysOf(pod),
    addressTypes: annotationOf(pod, ADDRESS_TYPES_ANNOTATION),
    annotations: asStringMap(pod.metadata?.annotations, (key) => keys.includes(key)),
    readers: readersOf(pod, keys),
    changes: recordedChanges(pod),
    excluded: labelOf(pod, EXCLUDE_LABEL) === 'true',
    ignored: isFinished(pod) || isTerminating(pod) || isMirrorPod(pod),
  };
}

/** A label selector has no OR, so each enable label needs a watch of its own. */
export function labelledPodSources(nodeLabels: readonly string[]): Source<LabelledPod>[] {
  return DOMAINS.map(({ name, enableLabel }) => ({
    name: `enrichment-${name}-pods`,
    resource: pods,
    labels: [hasLabel(enableLabel, 'true')],
    trim: (raw) => readPod(raw, nodeLabels),
  }));
}

/** For looking up one pod whatever its labels. It is never watched. */
export function anyPodSource(nodeLabels: readonly string[]): Source<LabelledPod> {
  return { name: 'enrichment-any-pod', resource: pods, trim: (raw) => readPod(raw, nodeLabels) };
}

/**
 * A pod that is not cached is either unlabelled or newer than the cache, and only the API server
 * knows which. Without a uid a cached pod might be an earlier one of the same name, so that is confirmed too.
 */
export async function findPodBeingBound(
  reader: Reader,
  sources: readonly Source<LabelledPod>[],
  pod: Identity,
): Promise<LabelledPod | undefined> {
  const cached = pod.uid ? await getLabelledPod(reader, sources, pod, false) : undefined;
  return cached?.uid === pod.uid ? cached : getLabelledPod(reader, sources, pod, true);
}

/** A reader caches its lookups for the request, so all the sources together cost one lookup. */
async function getLabelledPod(
  reader: Reader,
  sources: readonly Source<LabelledPod>[],
  key: Key,
  confirm: boolean,
): Promise<LabelledPod | undefined> {
  for (const source of sources) {
    const pod = await reader.get(source, key, () => confirm);
    if (pod) return pod;
  }
  return undefined;
}

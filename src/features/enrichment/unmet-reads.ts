/** The annotations that a pod's containers read and will not get. The downward API gives such a one as empty. */
import type * as api from '@kubernetes/client-node';
import type { NodeFacts } from '../../cluster/nodes.js';
import { annotationOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { asString, entryOf, itemsOf, type Unchecked } from '../../kube/unchecked.js';
import { enrichmentFor } from './annotations.js';
import { ADDRESS_ANNOTATIONS, DEFAULT_NODE_LABELS, DOMAINS, isUnderDomain } from './keys.js';
import { addressKeysOf, enrichmentKeys, readPod } from './pods.js';
import type { Settings } from './settings.js';
import { fieldPathOf, readersOf } from './variables.js';

export interface AnnotationRead {
  readonly container: string;
  readonly key: string;
  /** A file follows later changes, and a variable does not. */
  readonly into: 'variable' | 'file';
}

/** What stands between a pod and its values, apart from the pod itself. */
export interface Circumstances {
  readonly isOptedIn: boolean;
  /** Why nothing enriches the pod. */
  readonly whyNever: string | undefined;
  /** Why only the controller does, after the pod has been scheduled. */
  readonly whyLate: string | undefined;
  /** The pod's node, or all that it may get. Empty if they are not known. */
  readonly nodes: readonly NodeFacts[];
}

export function annotationReadsOf(pod: Pod, { nodeLabels }: Settings): AnnotationRead[] {
  const underDomains = annotationsReferredTo(pod).filter(isUnderDomain);
  const keys = [
    ...new Set([...enrichmentKeys(nodeLabels), ...DEFAULT_NODE_LABELS, ...underDomains]),
  ];
  const variables = readersOf(pod, keys).flatMap(({ container, keys: read }) =>
    read.map((key) => ({ container, key, into: 'variable' as const })),
  );
  const files = containersOf(pod).flatMap(({ name, volumeMounts }) => {
    const paths = itemsOf(volumeMounts).flatMap((mount) => fieldPathsOf(pod, asString(mount.name)));
    return keys
      .filter((key) => paths.includes(fieldPathOf(key)))
      .map((key) => ({ container: asString(name) ?? '', key, into: 'file' as const }));
  });
  return [...variables, ...files];
}

function containersOf(pod: Pod): Unchecked<api.V1Container>[] {
  return [...itemsOf(pod.spec?.initContainers), ...itemsOf(pod.spec?.containers)];
}

/** The key of every annotation that a variable or a volume names. */
function annotationsReferredTo(pod: Pod): string[] {
  const variables = containersOf(pod).flatMap(({ env }) => itemsOf(env));
  return [
    ...variables.map(({ valueFrom }) => asString(valueFrom?.fieldRef?.fieldPath)),
    ...itemsOf(pod.spec?.volumes).flatMap(({ name }) => fieldPathsOf(pod, asString(name))),
  ].flatMap((path) => /^metadata\.annotations\['(.+)'\]$/.exec(path ?? '')?.[1] ?? []);
}

function fieldPathsOf(pod: Pod, volumeName: string | undefined): (string | undefined)[] {
  const volume = itemsOf(pod.spec?.volumes).find(({ name }) => name === volumeName);
  const projected = itemsOf(volume?.projected?.sources).map(({ downwardAPI }) => downwardAPI);
  return [volume?.downwardAPI, ...projected]
    .flatMap((source) => itemsOf(source?.items))
    .map(({ fieldRef }) => asString(fieldRef?.fieldPath));
}

/** The cause, or undefined if the pod gets the value or may get it. */
export function whyUnmet(
  { key, into }: AnnotationRead,
  pod: Pod,
  { isOptedIn, whyNever, whyLate, nodes }: Circumstances,
  settings: Settings,
): string | undefined {
  if (isUnderDomain(key) && !enrichmentKeys(settings.nodeLabels).includes(key))
    return whyUnknownKeyIsUnmet(key, pod);
  const domain = DOMAINS.find(({ addressAnnotation }) => addressAnnotation === key);
  const addressKeys = addressKeysOf(pod);
  const isLabelled = addressKeys.length > 0;
  const hasOwnValue = Boolean(annotationOf(pod, key));
  // Other tools copy a node's zone too, so with no sign of Berth it is none of Berth's business.
  if (!domain && !isLabelled && !isOptedIn) return undefined;
  const whyNotCopied = whyNotAskedFor(key, addressKeys, settings) ?? whyNever;
  if (whyNotCopied) return hasOwnValue ? undefined : whyNotCopied;
  const whyAbsent = whyNodesLack(key, pod, nodes, settings);
  return whyAbsent ?? (into === 'variable' && !hasOwnValue ? whyLate : undefined);
}

function whyUnknownKeyIsUnmet(key: string, pod: Pod): string | undefined {
  if (annotationOf(pod, key) !== undefined) return undefined;
  return `Berth never writes that key. The address is in ${ADDRESS_ANNOTATIONS.join(' or ')}.`;
}

function whyNotAskedFor(
  key: string,
  addressKeys: readonly string[],
  { nodeLabels }: Settings,
): string | undefined {
  const domain = DOMAINS.find(({ addressAnnotation }) => addressAnnotation === key);
  if (domain ? !addressKeys.includes(key) : addressKeys.length === 0)
    return `The pod lacks the label ${(domain ?? DOMAINS[0]).enableLabel}=true.`;
  return domain || nodeLabels.includes(key) ? undefined : 'It is not in enrichment.nodeLabels.';
}

function whyNodesLack(
  key: string,
  pod: Pod,
  nodes: readonly NodeFacts[],
  settings: Settings,
): string | undefined {
  const facts = readPod(pod, settings.nodeLabels);
  const [first] = nodes;
  const gives = (node: NodeFacts): boolean =>
    Boolean(entryOf(enrichmentFor(facts, node, settings).annotations, key));
  if (first === undefined || nodes.some(gives)) return undefined;
  const what = settings.nodeLabels.includes(key) ? 'such label' : 'address of a wanted type';
  return nodes.length === 1
    ? `Node ${first.name} has no ${what}.`
    : `The ${nodes.length} nodes that it may get have no ${what}.`;
}

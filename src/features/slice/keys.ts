import { remove, set, type Edit, type EditPath } from '../../admission/patch.js';
import type { BerthKey } from '../../kube/berth-keys.js';
import type { StringMap } from '../../kube/json.js';
import { allowsLabel, type LabelSelector } from '../../kube/label-selector.js';
import { annotationOf, controllerOf, labelOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import type { TEMPLATE_PATH } from '../../kube/workloads.js';

/** On a namespace it opts in. On a pod or workload it records the slice. */
export const SLICE_LABEL = 'kubeslice.io/slice';
export const POD_TYPE_LABEL = 'kubeslice.io/pod-type';
export const SLICE_EXCLUDE_LABEL = 'kubeslice.io/exclude';
/** The admission policy puts this on the pods that it handles. The value is the slice. */
export const POLICY_MARK_LABEL = 'berth.dev/slice-policy' satisfies BerthKey;
/** Every label that Berth or the policy writes on a pod. */
export const POLICY_LABELS = [POD_TYPE_LABEL, SLICE_LABEL, POLICY_MARK_LABEL];
/**
 * On a controller's pod that the policy has marked, until Berth has checked the controller's selector:
 * those of these labels that the controller itself gave the pod, as `key=value,key=value`.
 */
export const OWN_LABELS_ANNOTATION = 'berth.dev/controller-labels' satisfies BerthKey;
export const STATUS_ANNOTATION = 'kubeslice.io/status';
export const SERVICE_ANNOTATION = 'ns.networkservicemesh.io';
/** Network Service Mesh reads this as a comma-separated list of URLs. */
export const NETWORKS_ANNOTATION = 'networkservicemesh.io';

export const SERVICE_PREFIX = 'vl3-service-';
/** The mesh's sidecar has a copy of the list in this variable. */
export const SIDECAR_VARIABLE = 'NSM_NETWORK_SERVICES';
/** The characters of a slice's name, in a form that JavaScript and CEL read alike. */
export const SLICE_NAME_PATTERN = '[-.0-9A-Z_a-z]*';
const SLICE_NETWORK = new RegExp(`^[^/]*://${SERVICE_PREFIX}(${SLICE_NAME_PATTERN})`);

/** Where a pod's `metadata` is: at the top of a pod, or in a workload's template. */
type PodRoot = readonly [] | typeof TEMPLATE_PATH;

export function sliceLabels(slice: string): StringMap {
  return { [POD_TYPE_LABEL]: 'app', [SLICE_LABEL]: slice };
}

export function networkOf(slice: string): string {
  return `kernel://${SERVICE_PREFIX}${slice}/nsm0`;
}

/** The first of `labels` that a selector forbids, as `key=value`. */
export function forbiddenLabel(selector: LabelSelector, labels: StringMap): string | undefined {
  return Object.entries(labels)
    .find(([key, value]) => !allowsLabel(selector, key, value))
    ?.join('=');
}

/** The edits that put a pod or template, found at `root`, on a slice. None if it is already there. */
export function injectionEdits(pod: Pod | null | undefined, root: PodRoot, slice: string): Edit[] {
  const edits = networkEdits(pod, root, slice);
  for (const [key, value] of Object.entries(sliceLabels(slice))) {
    if (labelOf(pod, key) !== value) edits.push(set([...root, 'metadata', 'labels', key], value));
  }
  return edits;
}

/** The part of an injection that decides the network. No controller can select on annotations. */
export function networkEdits(pod: Pod | null | undefined, root: PodRoot, slice: string): Edit[] {
  const edits: Edit[] = [];
  const annotate = (key: string, value: string): void => {
    if (annotationOf(pod, key) !== value)
      edits.push(set([...root, 'metadata', 'annotations', key], value));
  };
  annotate(STATUS_ANNOTATION, 'injected');
  annotate(SERVICE_ANNOTATION, SERVICE_PREFIX + slice);
  annotate(NETWORKS_ANNOTATION, networksWith(annotationOf(pod, NETWORKS_ANNOTATION) ?? '', slice));
  return edits;
}

/** Takes every other slice's network off a pod that is not to be injected. */
export function otherSliceRemovalEdits(pod: Pod, slice: string): Edit[] {
  const kept = networksOf(pod).filter((url) => mayStay(url, slice));
  if (slicesIn(kept).length === 0)
    return removalEdits(pod, [], () => controllerOf(pod) !== undefined);
  const edits = [set(['metadata', 'annotations', NETWORKS_ANNOTATION], kept.join(','))];
  if ((carriedSlice(pod) ?? slice) === slice) return edits;
  return [...edits, remove(['metadata', 'annotations', SERVICE_ANNOTATION])];
}

/** The edits that undo an injection. Values that Berth would not have written are the user's, and stay. */
export function removalEdits(
  pod: Pod | null | undefined,
  root: PodRoot,
  keepLabel: (key: string) => boolean,
): Edit[] {
  const annotation = (key: string): EditPath => [...root, 'metadata', 'annotations', key];
  const edits: Edit[] = [];
  if (annotationOf(pod, STATUS_ANNOTATION) === 'injected')
    edits.push(remove(annotation(STATUS_ANNOTATION)));
  if (carriedSlice(pod) !== undefined) edits.push(remove(annotation(SERVICE_ANNOTATION)));

  const networks = networksOf(pod);
  const others = networks.filter((url) => !SLICE_NETWORK.test(url));
  if (others.length < networks.length) {
    const path = annotation(NETWORKS_ANNOTATION);
    edits.push(others.length > 0 ? set(path, others.join(',')) : remove(path));
  }
  if (edits.length === 0) return edits;
  const labels =
    labelOf(pod, POD_TYPE_LABEL) === 'app' ? [POD_TYPE_LABEL, SLICE_LABEL] : [SLICE_LABEL];
  const removable = labels.filter((key) => labelOf(pod, key) !== undefined && !keepLabel(key));
  return [...edits, ...removable.map((key) => remove([...root, 'metadata', 'labels', key]))];
}

/** The slice whose network a pod or template asks for. */
export function carriedSlice(pod: Pod | null | undefined): string | undefined {
  const service = annotationOf(pod, SERVICE_ANNOTATION);
  return service?.startsWith(SERVICE_PREFIX) ? service.slice(SERVICE_PREFIX.length) : undefined;
}

/** Every slice that a pod's annotations ask for. */
export function requestedSlices(pod: Pod | null | undefined): string[] {
  return [carriedSlice(pod) ?? [], slicesIn(networksOf(pod))].flat();
}

export function otherSliceOf(pod: Pod | null | undefined, slice: string): string | undefined {
  return requestedSlices(pod).find((name) => name !== slice);
}

/**
 * The slice whose URL is still among the user's own networks. KubeSlice's offboarding removes the
 * list only if it holds nothing else.
 */
export function leftoverSlice(pod: Pod | null | undefined): string | undefined {
  const networks = networksOf(pod);
  if (networks.length < 2) return undefined;
  return slicesIn(networks).find((slice) => networks.includes(networkOf(slice)));
}

/** Adds our URL to the user's list and drops other slices'. A list that is right keeps its spelling. */
function networksWith(list: string, slice: string): string {
  const ours = networkOf(slice);
  if (list === '' || list === ours) return ours;
  const networks = splitNetworks(list);
  const kept = networks.filter((url) => mayStay(url, slice));
  if (!kept.includes(ours)) return [...kept, ours].join(',');
  return kept.length === networks.length ? list : kept.join(',');
}

export function slicesInList(list: string): string[] {
  return slicesIn(splitNetworks(list));
}

function mayStay(url: string, slice: string): boolean {
  return (SLICE_NETWORK.exec(url)?.[1] ?? slice) === slice;
}

function slicesIn(urls: readonly string[]): string[] {
  return urls.flatMap((url) => SLICE_NETWORK.exec(url)?.[1] ?? []);
}

function networksOf(pod: Pod | null | undefined): string[] {
  return splitNetworks(annotationOf(pod, NETWORKS_ANNOTATION) ?? '');
}

function splitNetworks(list: string): string[] {
  return list
    .split(',')
    .map((url) => url.trim())
    .filter(Boolean);
}

/**
 * The links of the chain that come before any pod, for one namespace:
 *
 *     namespace label ─▶ slice lists it ─▶ (Berth's keys) ─▶ the mesh's injector selects it
 */
import type { Mode } from '../../../admission/hook.js';
import { isAudited } from '../../../admission/scope.js';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import { formatLabelSelector, type LabelSelector } from '../../../kube/label-selector.js';
import { entryOf } from '../../../kube/unchecked.js';
import type { Reason } from '../../../runtime/reasons.js';
import { takesNamespace, type SliceFacts } from '../cluster-provider.js';
import { SLICE_LABEL } from '../keys.js';
import { isSingleNetwork } from '../placement.js';
import { reasons } from '../reasons.js';
import { unmetRequirements, type Injector } from './injector.js';
import type { SliceStatus } from './slice-status.js';

/** What all namespaces share. */
export interface Mesh {
  readonly enabled: boolean;
  readonly mode: Mode;
  readonly excludeNamespaces: readonly string[];
  /** The configured slices and KubeSlice's, by name. */
  readonly slices: ReadonlyMap<string, SliceFacts>;
  /** KubeSlice's alone. Undefined if they may not be listed. */
  readonly statuses: ReadonlyMap<string, SliceStatus> | undefined;
  /** Undefined if webhook configurations may not be listed. */
  readonly injectors: readonly Injector[] | undefined;
  readonly now: number;
}

export interface BrokenLink {
  readonly reason: Reason;
  readonly detail: string;
  readonly remedy: string;
}

export interface NamespaceChain {
  readonly namespace: NamespaceFacts;
  /**
   * - `member`: its label and its slice agree.
   * - `disputed`: they do not. That never means that it has left.
   * - `no-overlay`: its slice needs no keys.
   * - `none`: it has no slice, or has left one.
   * - `excluded`: Berth is configured to leave it alone.
   */
  readonly membership: 'member' | 'disputed' | 'no-overlay' | 'none' | 'excluded';
  /** The one that its label names or, with no label, the one that lists it. */
  readonly slice: string | undefined;
  readonly mode: Mode;
  /** The first link that is broken. Until it is mended, no new pod here gets onto the slice. */
  readonly broken?: BrokenLink | undefined;
  /** `membership` goes by the label alone, because the user could not learn what the slices list. */
  readonly isAssumed?: boolean;
}

export function chainOf(namespace: NamespaceFacts, mesh: Mesh): NamespaceChain {
  const { name, labels } = namespace;
  const slice = entryOf(labels, SLICE_LABEL);
  const base = { namespace, slice, mode: isAudited(labels) ? 'audit' : mesh.mode } as const;
  if (!mesh.enabled || mesh.excludeNamespaces.includes(name))
    return { membership: 'excluded', ...base };
  const listedBy = [...mesh.slices].find(
    ([, { overlay, namespaces }]) => isSingleNetwork(overlay) && Object.hasOwn(namespaces, name),
  )?.[0];
  if (slice === undefined)
    return listedBy === undefined
      ? { membership: 'none', ...base }
      : {
          membership: 'disputed',
          broken: unlabelled(namespace, listedBy, mesh),
          ...base,
          slice: listedBy,
        };
  const { membership, broken } = checkLabel(namespace, slice, listedBy, mesh);
  return { membership, broken, ...base };
}

function checkLabel(
  namespace: NamespaceFacts,
  slice: string,
  listedBy: string | undefined,
  mesh: Mesh,
): Pick<NamespaceChain, 'membership' | 'broken'> {
  const { name, labels } = namespace;
  const facts = mesh.slices.get(slice);
  // The user may read this Slice and still not list them. Admission's verdict on the keys then stands.
  if (facts === undefined && mesh.statuses === undefined) return { membership: 'member' };
  if (facts?.overlay === undefined)
    return { membership: 'disputed', broken: notFound(name, slice) };
  const hasOverlay = isSingleNetwork(facts.overlay);
  if (hasOverlay && takesNamespace(facts, name, labels))
    return { membership: 'member', broken: checkInjector(namespace, slice, mesh) };
  if (listedBy !== undefined)
    return { membership: 'disputed', broken: notListed(name, slice, listedBy) };
  if (!hasOverlay) return { membership: 'no-overlay' };
  // KubeSlice fills in a Slice's status in steps, and the namespaces come last.
  const isIncomplete =
    mesh.statuses?.get(slice)?.facts === facts && Object.keys(facts.namespaces).length === 0;
  return {
    membership: 'disputed',
    broken: isIncomplete ? incomplete(slice) : notListed(name, slice),
  };
}

/** Whether a pod with the keys should have a sidecar. The operator lists pods only once it has reached the slice's router. */
export function hasMesh({ injectors = [], statuses }: Mesh, slice: string): boolean {
  return injectors.length > 0 || statuses?.get(slice)?.pods !== undefined;
}

export function checkInjector(
  { name, labels }: NamespaceFacts,
  slice: string,
  { injectors = [] }: Pick<Mesh, 'injectors'>,
): BrokenLink | undefined {
  const unmet = unmetRequirements(injectors, 'namespaceSelector', labels);
  if (unmet.length === 0) return undefined;
  return {
    reason: reasons['mesh-skips-namespace'],
    detail: `The mesh's injector skips namespace ${name}, so its pods get no sidecar for slice ${slice}. It needs ${describe(unmet)}.`,
    remedy: labellingRemedy(name, unmet),
  };
}

/** With `key=value` for the usual requirement, as people write it. */
export function describe(selector: LabelSelector): string {
  return selector.map((each) => labelFor(each) ?? formatLabelSelector([each])).join(', ');
}

function labelFor({ key, operator, values }: LabelSelector[number]): string | undefined {
  return operator === 'In' && values?.length === 1 ? `${key}=${values[0]}` : undefined;
}

function labellingRemedy(namespace: string, unmet: LabelSelector): string {
  const labels = unmet.map(labelFor);
  return labels.every(Boolean)
    ? `Run kubectl label --overwrite namespace ${namespace} ${labels.join(' ')}, and then berth repair -n ${namespace}.`
    : `Change the namespace's labels or the injector's namespaceSelector, and then run berth repair -n ${namespace}.`;
}

function unlabelled({ name, labels }: NamespaceFacts, slice: string, mesh: Mesh): BrokenLink {
  // The operator skips a namespace that has the slice's label, and so would never add the mesh's.
  const meshLabels = unmetRequirements(mesh.injectors ?? [], 'namespaceSelector', labels).flatMap(
    (requirement) => labelFor(requirement) ?? [],
  );
  const wanted = [`${SLICE_LABEL}=${slice}`, ...meshLabels].join(' ');
  return {
    reason: reasons['namespace-not-labelled'],
    detail: `Slice ${slice} lists namespace ${name}, which has no label ${SLICE_LABEL}.`,
    remedy: `Run kubectl label namespace ${name} ${wanted}. To leave, take the namespace off the slice's list too.`,
  };
}

function notFound(namespace: string, slice: string): BrokenLink {
  const reason = reasons['slice-not-found'];
  return {
    reason,
    detail: `Slice "${slice}" does not exist or has no status.sliceConfig yet, and namespace ${namespace} is labelled for it.`,
    remedy: reason.remedy ?? '',
  };
}

function incomplete(slice: string): BrokenLink {
  const reason = reasons['slice-incomplete'];
  const detail = `Slice ${slice} lists no namespaces at all, so its status may be half filled.`;
  return { reason, detail, remedy: reason.remedy ?? '' };
}

function notListed(namespace: string, slice: string, listedBy?: string): BrokenLink {
  return {
    reason: reasons['namespace-not-listed'],
    detail: `Namespace ${namespace} is labelled for slice ${slice}, ${listedBy ? `and is listed by slice ${listedBy}` : 'which does not list it'}.`,
    remedy: listedBy
      ? `Run kubectl label --overwrite namespace ${namespace} ${SLICE_LABEL}=${listedBy}, or correct the slices' lists.`
      : `Add it to the slice's application namespaces. To leave, run kubectl label namespace ${namespace} ${SLICE_LABEL}-.`,
  };
}

/** How far one stored pod has got onto its slice. Every command, and the gauge, asks this one function. */
import type { Finding } from '../../../admission/finding.js';
import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import { formatKey, identityOf, labelOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { asString } from '../../../kube/unchecked.js';
import {
  carriedSlice,
  injectionEdits,
  POD_TYPE_LABEL,
  requestedSlices,
  SLICE_EXCLUDE_LABEL,
  SLICE_LABEL,
} from '../keys.js';
import { reasons } from '../reasons.js';
import { describe, hasMesh, type BrokenLink, type Mesh, type NamespaceChain } from './chain.js';
import { unmetRequirements } from './injector.js';
import {
  connectingContainerOf,
  crashingSidecarOf,
  sidecarSlicesOf,
  startTimeOf,
} from './sidecar.js';
import type { SliceStatus } from './slice-status.js';

/** The worst first. */
export const DRIFT_STATES = [
  'wrong-slice',
  'still-connected',
  'missed',
  'no-sidecar',
  'no-address',
] as const;
export const SLICE_STATES = ['joined', 'joining', 'injected', 'excluded', ...DRIFT_STATES] as const;
export type SliceState = (typeof SLICE_STATES)[number];

export interface PodSliceState {
  readonly state: SliceState;
  /** The one that it belongs on or, if none, the one that it still carries. */
  readonly slice: string | undefined;
  /** In the state `wrong-slice`, the one that it carries. */
  readonly otherSlice?: string | undefined;
  /** Its address on the slice. An `injected` pod has one if a namesake shows it too. */
  readonly address?: string | undefined;
  /** The first broken link on its way there. */
  readonly finding?: Finding | undefined;
}

/** What admission makes of the pod. */
export interface KeysVerdict {
  /** What is wrong with its keys alone. */
  readonly finding: Finding | undefined;
  /** The chart's selectors keep it from Berth. */
  readonly isLeftOut: boolean;
}

/** The operator asks the slice's router every 10 s. This is a dozen such passes. */
export const ADDRESS_GRACE_MS = 120_000;
/** When any pod comes or goes, operator 1.3.1 blanks every address and refills them one by one. */
const REFILL_MS = 30_000;
export const ADDRESS_LABEL = 'kubeslice.io/nsmIP';

export function isDrift(state: string): boolean {
  return DRIFT_STATES.some((each) => each === state);
}

export function isExcludedByLabel(pod: Pod | undefined): boolean {
  return [EXCLUDE_LABEL, SLICE_EXCLUDE_LABEL].some((key) => labelOf(pod, key) === 'true');
}

/** For a pod that has not finished, and is not terminating. */
export function sliceStateOf(
  pod: Pod,
  chain: NamespaceChain,
  mesh: Mesh,
  keys: KeysVerdict,
): PodSliceState {
  const { membership, slice, broken } = chain;
  if (membership === 'excluded') return { state: 'excluded', slice };
  if (slice === undefined || membership === 'no-overlay' || isExcludedByLabel(pod))
    return offSliceState(pod, chain, keys);
  const own = memberState(pod, slice, mesh, keys);
  if (broken === undefined || own.state === 'excluded') return own;
  // While the label and the slice disagree, nobody knows which keys are right, so nothing is changed.
  if (membership === 'disputed') return { ...own, finding: findingOf(broken) };
  const isBehindLink = own.state === 'missed' || own.state === 'no-sidecar';
  return isBehindLink ? { ...own, finding: findingOf(broken) } : own;
}

/** A link before the pod is broken, so no restart helps. */
export function findingOf({ reason, detail, remedy }: BrokenLink): Finding {
  return { reason: { ...reason, remedy }, detail, fix: 'blocked' };
}

function offSliceState(pod: Pod, chain: NamespaceChain, keys: KeysVerdict): PodSliceState {
  // On a slice with several networks, a pod asks for the one that it wants by itself.
  const allowed = chain.membership === 'no-overlay' ? chain.slice : undefined;
  const sidecar = sidecarSlicesOf(pod).find((name) => name !== allowed);
  const carried = sidecar ?? (keys.finding && requestedSlices(pod)[0]);
  if (carried === undefined) return { state: 'excluded', slice: chain.slice };
  const finding = keys.finding ?? {
    reason: reasons['sidecar-left'],
    detail: `Its sidecar is still connected to slice ${carried}, which it has left.`,
    fix: 'recreate',
    removes: true,
  };
  // In a namespace that has a slice with an overlay, only an exclude label leads here.
  const isByLabel = chain.slice !== undefined && allowed === undefined;
  const detail = `It has an exclude label, and still asks for slice ${carried}.`;
  return {
    state: 'still-connected',
    slice: carried,
    finding: isByLabel ? { ...finding, detail } : finding,
  };
}

function memberState(pod: Pod, slice: string, mesh: Mesh, keys: KeysVerdict): PodSliceState {
  const sidecar = sidecarSlicesOf(pod);
  const label = labelOf(pod, SLICE_LABEL) ?? slice;
  const other = [...requestedSlices(pod), ...sidecar, label].find((name) => name !== slice);
  if (other !== undefined) {
    const finding = wrongSlice(pod, slice, other, keys);
    return { state: 'wrong-slice', slice, otherSlice: other, finding };
  }
  if (injectionEdits(pod, [], slice).length > 0) {
    // KubeSlice's own pods have another type, which their controllers select on.
    const isOtherType = (labelOf(pod, POD_TYPE_LABEL) ?? 'app') !== 'app' && !keys.finding;
    return keys.isLeftOut || isOtherType
      ? { state: 'excluded', slice }
      : { state: 'missed', slice, finding: keys.finding };
  }
  if (sidecar.length > 0) return connectionState(pod, slice, mesh);
  return hasMesh(mesh, slice)
    ? { state: 'no-sidecar', slice, finding: noSidecar(pod, mesh) }
    : { state: 'injected', slice };
}

function wrongSlice(pod: Pod, slice: string, other: string, keys: KeysVerdict): Finding {
  if (keys.finding && (carriedSlice(pod) ?? slice) !== slice) return keys.finding;
  if (requestedSlices(pod).includes(other) || sidecarSlicesOf(pod).includes(other)) {
    const detail = `It asks for the network of slice ${other} instead of ${slice}.`;
    return { reason: reasons['slice-changed'], detail, fix: 'recreate' };
  }
  const detail = `It has the label ${SLICE_LABEL}=${other}, so slice ${slice} does not count it.`;
  return keys.finding ?? { reason: reasons['label-conflict'], detail, fix: 'manual' };
}

function noSidecar(pod: Pod, { injectors }: Mesh): Finding {
  if (injectors?.length === 0) return { reason: reasons['mesh-injector-missing'], fix: 'manual' };
  const unmet = unmetRequirements(injectors ?? [], 'objectSelector', pod.metadata?.labels);
  if (unmet.length === 0) return { reason: reasons['no-sidecar'], fix: 'recreate' };
  const detail = `The mesh's injector skips it, because it needs ${describe(unmet)}.`;
  return { reason: reasons['mesh-skips-pod'], detail, fix: 'manual' };
}

/** For a pod whose keys and sidecar are right. */
function connectionState(pod: Pod, slice: string, { statuses, now }: Mesh): PodSliceState {
  const isOverdue = now - startTimeOf(pod) > ADDRESS_GRACE_MS;
  const fault = isOverdue ? ownFaultOf(pod) : undefined;
  if (fault !== undefined) return noAddress(slice, fault);
  // The operator lists only running pods, so one that waits for anything else has no address yet.
  if (pod.status?.phase !== 'Running') return { state: 'joining', slice };
  const status = statuses?.get(slice);
  if (status?.pods === undefined) return { state: 'injected', slice };

  const reported = status.pods[formatKey(identityOf(pod))];
  // A pod that was recreated under its old name can inherit the old one's entry.
  if (reported?.address && [asString(pod.status.podIP), ''].includes(reported.podIp))
    return { state: reported.isShared ? 'injected' : 'joined', slice, address: reported.address };
  return isOverdue && !isRefilling(pod, status, now)
    ? noAddress(slice, `It has its sidecar, and slice ${slice} reports no address for it.`)
    : { state: 'joining', slice };
}

/** What the pod's own status shows to be wrong, whatever the Slice says. */
function ownFaultOf(pod: Pod): string | undefined {
  const [connecting, crashing] = [connectingContainerOf(pod), crashingSidecarOf(pod)];
  if (connecting) return `It still waits in the mesh's init container, ${connecting}.`;
  if (crashing) return `Its sidecar, ${crashing}, keeps crashing.`;
  return pod.status?.phase === 'Unknown' ? 'Its node no longer reports on it.' : undefined;
}

function isRefilling(pod: Pod, { changedAt }: SliceStatus, now: number): boolean {
  return now - changedAt < REFILL_MS && Boolean(labelOf(pod, ADDRESS_LABEL));
}

function noAddress(slice: string, detail: string): PodSliceState {
  const finding = { reason: reasons['no-address'], detail, fix: 'manual' } as const;
  return { state: 'no-address', slice, finding };
}

import type { Outcome } from '../../admission/outcome.js';
import type { Trace } from '../../admission/trace.js';
import type { SliceLookup } from './provider.js';
import { reasons } from './reasons.js';

/** What is known of the slice that a namespace's label names. */
export interface Placement {
  readonly slice: string;
  /** Undefined if the slice does not exist. */
  readonly overlay: string | undefined;
  /** The slice is single-network, and lists the namespace. */
  readonly listed: boolean;
}

export async function findPlacement(
  provider: SliceLookup,
  slice: string,
  namespace: string,
): Promise<Placement> {
  const overlay = slice === '' ? undefined : await provider.getSliceOverlayNetworkType(slice);
  const listed =
    isSingleNetwork(overlay) && (await provider.sliceAppNamespaceConfigured(slice, namespace));
  return { slice, overlay, listed };
}

/** The outcome when a namespace's pods do not belong on a slice, in KubeSlice's order of checks. */
export function checkPlacement(
  { slice, overlay, listed }: Placement,
  namespace: string,
  trace: Trace,
): Outcome | undefined {
  if (!trace.check(`slice ${slice} exists`, overlay !== undefined)) {
    return {
      reason: reasons['slice-not-found'],
      detail: `Slice "${slice}" does not exist, or has no status.sliceConfig yet.`,
    };
  }
  if (!trace.check(`slice ${slice} has a single-network overlay`, isSingleNetwork(overlay))) {
    return {
      reason: reasons['overlay-not-single-network'],
      detail: `Slice ${slice} is ${overlay}, so its pods need no keys.`,
    };
  }
  if (!trace.check(`slice ${slice} lists namespace ${namespace}`, listed)) {
    return {
      reason: reasons['namespace-not-listed'],
      detail: `Slice ${slice} does not list namespace ${namespace}.`,
    };
  }
  return undefined;
}

/** The namespace's label and the Slice disagree. One of the two caches is probably stale. */
export function isContradictory({ overlay, listed }: Placement): boolean {
  return overlay === undefined || (isSingleNetwork(overlay) && !listed);
}

export function isSingleNetwork(overlay: string | undefined): boolean {
  return overlay === '' || overlay === 'single-network';
}

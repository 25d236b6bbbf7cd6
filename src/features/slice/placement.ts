import type { OptIn } from '../../admission/hook.js';
import type { Outcome } from '../../admission/outcome.js';
import { checkOptIn } from '../../admission/scope.js';
import { noTrace, type Trace } from '../../admission/trace.js';
import { stringAt, type StringMap } from '../../kube/json.js';
import { SLICE_LABEL } from './keys.js';
import type { SliceInfoProvider } from './provider.js';
import { reasons } from './reasons.js';

export const SLICE_OPT_IN: OptIn = { label: SLICE_LABEL };

/** A provider's answers about one namespace. Questions that an earlier answer made moot are not asked. */
export interface Placement {
  readonly labels: StringMap | undefined;
  readonly slice: string;
  readonly overlay: string | undefined;
  readonly listed: boolean;
}

export async function findPlacement(
  provider: SliceInfoProvider,
  namespace: string,
): Promise<Placement> {
  const labels = await provider.getNamespaceLabels(namespace);
  const slice = stringAt(labels, SLICE_LABEL) ?? '';
  const overlay = slice === '' ? undefined : await provider.getSliceOverlayNetworkType(slice);
  const listed =
    isSingleNetwork(overlay) && (await provider.sliceAppNamespaceConfigured(slice, namespace));
  return { labels, slice, overlay, listed };
}

/** The outcome when a namespace's pods do not belong on a slice, in KubeSlice's order of checks. */
export function checkPlacement(
  { labels, slice, overlay, listed }: Placement,
  namespace: string,
  trace: Trace,
): Outcome | undefined {
  // The engine has traced this check already.
  if (slice === '') {
    const notOptedIn = checkOptIn(SLICE_OPT_IN, namespace, labels, noTrace);
    if (notOptedIn) return notOptedIn;
  }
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

/** A label that names a slice which disowns the namespace is often just out of date. */
export function isContradictory({ overlay, listed }: Placement): boolean {
  return overlay === undefined || (isSingleNetwork(overlay) && !listed);
}

function isSingleNetwork(overlay: string | undefined): boolean {
  return overlay === '' || overlay === 'single-network';
}

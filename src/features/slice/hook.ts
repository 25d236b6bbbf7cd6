import type { Hook, Mode } from '../../admission/hook.js';
import type { Outcome, Warning } from '../../admission/outcome.js';
import { isWorkload, type AdmissionRequest } from '../../admission/request.js';
import type { Trace } from '../../admission/trace.js';
import { templateOf } from '../../kube/workloads.js';
import { ClusterSlices, sliceSource, type SliceFacts } from './cluster-provider.js';
import { sliceDrift } from './drift.js';
import { carriedSlice, requestedSlices } from './keys.js';
import { findSkipWarning, usualInjectorSource } from './mesh/warning.js';
import { ANY_SCALE, OWNER_SOURCES, OwnerSelectors, type OwnerSelector } from './owners.js';
import { checkPlacement, findPlacement, isContradictory, type Placement } from './placement.js';
import { injectPod, keepOffOtherSlices, needsOwnerSelector } from './pod.js';
import { checkPolicyLabels } from './policy-pods.js';
import type { SliceLookup } from './provider.js';
import { sliceRule } from './rule.js';
import { injectWorkload, leaveTemplate, withdrawWorkload } from './workload.js';

export interface SliceSettings {
  readonly mode: Mode;
  /** Whether workloads' templates are injected, or only pods. */
  readonly templates: boolean;
}

interface Facts {
  readonly placement: Placement;
  /** Unknown unless the pod's controller had to be looked up. */
  readonly selector: OwnerSelector;
  /** For a workload in a namespace that the mesh's injector skips. */
  readonly skipWarning?: Warning | undefined;
}

export function clusterSliceHook(
  configured: ReadonlyMap<string, SliceFacts>,
  settings: SliceSettings,
): Hook<Facts> {
  const owners = new OwnerSelectors();
  return {
    ...behaviour(settings),
    sources: [sliceSource, usualInjectorSource],
    lookups: [...OWNER_SOURCES, ANY_SCALE],
    async gather(request, reader, slice = '') {
      const { object, namespace, target } = request;
      const slices = new ClusterSlices(configured, reader);
      const placement = await findPlacement(slices, slice, namespace);
      if (target !== 'Pod') {
        const skipWarning = await findSkipWarning(request, placement, reader);
        return { placement, selector: 'unknown', skipWarning };
      }
      const needsOwner = needsOwnerSelector(object, placement);
      const selector = needsOwner ? await owners.read(object, namespace, reader) : 'unknown';
      return { placement, selector };
    },
    suspectsStaleCache: (request, { placement }) =>
      isContradictory(placement) || removesKeys(request),
  };
}

/** A provider knows nothing of pods' owners. */
export function providerSliceHook(provider: SliceLookup, mode: Mode): Hook<Facts> {
  return {
    ...behaviour({ mode, templates: true }),
    sources: [],
    gather: async ({ namespace }, _reader, slice = '') => ({
      placement: await findPlacement(provider, slice, namespace),
      selector: 'unknown',
    }),
  };
}

/** The hook, apart from where its facts come from. */
function behaviour({ mode, templates }: SliceSettings): Omit<Hook<Facts>, 'sources' | 'gather'> {
  return {
    scope: sliceRule,
    mode,
    decide: (request, facts, trace) =>
      isWorkload(request)
        ? decideWorkload(request, facts, templates, trace)
        : decidePod(request, facts, trace),
    logFields: ({ placement }) => ({ sliceName: placement.slice }),
    withdrawal(request, excluded) {
      const { object, oldObject } = request;
      if (isWorkload(request)) {
        const outcome = withdrawWorkload(object, oldObject);
        return outcome && (() => outcome);
      }
      if (requestedSlices(object).length === 0) return undefined;
      return (slice = '') => keepOffOtherSlices(object, slice, excluded);
    },
    drift: (request, facts, outcome) => sliceDrift(request, facts?.placement, outcome),
  };
}

function decidePod(
  { object, namespace }: AdmissionRequest,
  { placement, selector }: Facts,
  trace: Trace,
): Outcome {
  return checkPolicyLabels(object, placement.slice, { selector, trace }, () => {
    const offSlice = checkPlacement(placement, namespace, trace);
    return offSlice
      ? keepOffOtherSlices(object, placement.slice, offSlice)
      : injectPod(object, placement.slice, selector, trace);
  });
}

function decideWorkload(
  request: AdmissionRequest,
  { placement, skipWarning }: Facts,
  templates: boolean,
  trace: Trace,
): Outcome {
  const offSlice = checkPlacement(placement, request.namespace, trace);
  if (offSlice) return offSlice;
  const injection = injectWorkload(request.object, request.oldObject, placement.slice, trace);
  const outcome = leaveTemplate(request, injection, templates, trace) ?? injection;
  if (skipWarning === undefined) return outcome;
  return { ...outcome, warnings: [...(outcome.warnings ?? []), skipWarning] };
}

/** KubeSlice offboards by removing the keys. A cache that lags behind it would put them back. */
function removesKeys({ object, oldObject }: AdmissionRequest): boolean {
  return (
    carriedSlice(templateOf(oldObject)) !== undefined &&
    carriedSlice(templateOf(object)) === undefined
  );
}

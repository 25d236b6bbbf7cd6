import type { Outcome, Warning } from '../../admission/outcome.js';
import { set, type Edit } from '../../admission/patch.js';
import { engineReasons } from '../../admission/reasons.js';
import type { Trace } from '../../admission/trace.js';
import { isApplied } from '../../kube/applied.js';
import { labelOf } from '../../kube/metadata.js';
import { requiredAffinityOf } from '../../kube/node-selector.js';
import type { Pod } from '../../kube/objects.js';
import { isDaemonSetPod, nodeNameOf } from '../../kube/pod.js';
import { hardSpreadOf } from '../../kube/spread.js';
import { volumeReferencesOf } from '../../kube/volume-terms.js';
import { MAX_COPIED_BYTES, narrowAffinity, type NarrowingFailure } from './affinity.js';
import {
  PINNED_CLAIMS_ANNOTATION,
  PINNED_TERMS_ANNOTATION,
  POLICY_LABEL,
  SPREAD_OVERRIDDEN_ANNOTATION,
  POLICIES,
} from './keys.js';
import {
  describePins,
  isBound,
  isPin,
  claimRecordOf,
  type SkippedVolume,
  type Pin,
} from './pins.js';
import { reasons } from './reasons.js';
import { whyPinCouldStrand } from './spread.js';
import { zoneConflictOf } from './zone-conflict.js';

/** Each claim may cost three lookups. Cloud nodes attach at most about this many disks. */
const MAX_CLAIMS = 64;

export interface Facts {
  /** The pod's own policy label, or else its namespace's. */
  readonly policy: string | undefined;
  /** One for each claim. Left empty when the pod alone decides the outcome. */
  readonly volumes: readonly (Pin | SkippedVolume)[];
  readonly maxTerms: number;
  readonly topologyKeys: readonly string[];
}

/** The outcome for a pod that is not to be pinned, whatever its volumes. */
export function checkPod(pod: Pod, trace: Trace): Outcome | undefined {
  const own = labelOf(pod, POLICY_LABEL);
  if (!trace.check(`the pod is not labelled ${POLICY_LABEL}=disabled`, own !== 'disabled')) {
    return { reason: reasons['disabled-by-label'] };
  }
  if (own !== undefined && !POLICIES.includes(own)) {
    trace.check(`the pod's ${POLICY_LABEL} label has a known value`, false);
    const detail = `Not pinned: ${POLICY_LABEL}=${own} is not disabled, enabled or override-spread.`;
    return { reason: reasons['policy-unknown'], detail };
  }
  if (!trace.check('the pod does not belong to a DaemonSet', !isDaemonSetPod(pod))) {
    return { reason: reasons['daemonset-pod'] };
  }
  if (!trace.check('the pod has no nodeName', nodeNameOf(pod) === undefined)) {
    return { reason: reasons['node-already-chosen'] };
  }
  return checkClaimCount(pod, trace);
}

export function checkClaimCount(pod: Pod, trace: Trace): Outcome | undefined {
  const claims = volumeReferencesOf(pod).length;
  if (claims <= MAX_CLAIMS) return undefined;
  trace.check(`the pod has at most ${MAX_CLAIMS} claims`, false);
  const detail = `Not pinned: the pod has ${claims} claims, and the limit is ${MAX_CLAIMS}.`;
  return { reason: engineReasons['over-budget'], detail, remedy: 'Give the pod fewer claims.' };
}

export function decideFromVolumes(pod: Pod, facts: Facts, trace: Trace): Outcome {
  const { volumes } = facts;
  if (!trace.check('the pod has a claim or an ephemeral volume', volumes.length > 0)) {
    return { reason: reasons['no-claims'] };
  }
  const warnings: Warning[] = [];
  for (const volume of volumes) {
    if (trace.enabled) trace.note(isPin(volume) ? `claim ${describePins([volume])}` : volume.why);
    if (!isPin(volume) && volume.warning) {
      const detail = `No topology was copied, because ${volume.why}.`;
      warnings.push({ reason: reasons[volume.warning], detail });
    }
  }
  const pins = volumes.filter(isPin);
  if (trace.check('a volume has a zone or region to copy', pins.length > 0)) {
    const outcome = pin(pod, pins, facts, trace);
    const conflict = outcome.reason !== reasons['topology-conflict'] && zoneConflictOf(pod, pins);
    if (conflict) warnings.push(conflict);
    return warnings.length > 0 ? { ...outcome, warnings } : outcome;
  }
  const [first = { reason: reasons['no-topology'] }, ...others] = warnings;
  return { ...first, warnings: others };
}

function pin(pod: Pod, candidates: readonly Pin[], facts: Facts, trace: Trace): Outcome {
  const spread = hardSpreadOf(pod);
  const mayOverride = spread.length > 0 && facts.policy === 'override-spread';
  const pins = mayOverride ? candidates.filter(isBound) : candidates;
  if (mayOverride && !trace.check('a claim is bound, so spread may give way', pins.length > 0)) {
    return { reason: reasons['spread-awaits-binding'] };
  }
  const claims = describePins(pins);
  const terms = pins.map((entry) => entry.terms);
  const narrowing = narrowAffinity(pod, terms, facts.maxTerms);
  if (typeof narrowing === 'string') return notPinned(narrowing, claims, facts.maxTerms, trace);
  const { edits, additions } = narrowing;
  trace.check('the pod and its volumes have a node in common', true);
  if (!trace.check('a pin would rule out more nodes', edits.length > 0)) {
    return { reason: reasons['already-pinned'], detail: `The pod already keeps to ${claims}.` };
  }
  const blocked =
    checkApplied(pod, trace) ?? checkSpread(pod, mayOverride ? pins : undefined, claims, trace);
  if (blocked) return blocked;

  const overridden = spread.some(({ honoursAffinity }) => honoursAffinity);
  return {
    reason: reasons[overridden ? 'pinned-over-spread' : 'pinned'],
    detail: `Pinned${overridden ? ', overriding spread,' : ''} to ${claims}.`,
    edits: [
      ...edits,
      annotate(PINNED_CLAIMS_ANNOTATION, JSON.stringify(pins.map(claimRecordOf))),
      annotate(PINNED_TERMS_ANNOTATION, JSON.stringify(additions)),
      ...(overridden ? [annotate(SPREAD_OVERRIDDEN_ANNOTATION, 'true')] : []),
    ],
  };
}

function checkApplied(pod: Pod, trace: Trace): Outcome | undefined {
  if (requiredAffinityOf(pod) === undefined || !isApplied(pod)) return undefined;
  trace.check("the pod's manifest could be applied again after a pin", false);
  return { reason: reasons['applied-with-affinity'] };
}

function annotate(key: string, value: string): Edit {
  return set(['metadata', 'annotations', key], value);
}

function notPinned(
  cause: NarrowingFailure,
  claims: string,
  maxTerms: number,
  trace: Trace,
): Outcome {
  if (cause === 'too-many-terms') {
    trace.check(`the pin fits in ${maxTerms} terms`, false);
    const detail = `Not pinned: it would take over ${maxTerms} terms to say ${claims}.`;
    return { reason: reasons['too-many-terms'], detail };
  }
  if (cause === 'too-large') {
    trace.check("the pin copies little of the pod's own affinity", false);
    const detail = `Not pinned: it would copy over ${MAX_COPIED_BYTES / 1024} KiB of the pod's own affinity.`;
    return { reason: engineReasons['over-budget'], detail, remedy: "Simplify the pod's affinity." };
  }
  trace.check('the pod and its volumes have a node in common', false);
  const detail =
    cause === 'volumes-conflict'
      ? `Not pinned: no node suits all of ${claims}.`
      : `Not pinned: the pod's own selector or affinity rules out ${claims}.`;
  return { reason: reasons['topology-conflict'], detail };
}

/** `overriding` holds the pins if the policy lets them override spread. */
function checkSpread(
  pod: Pod,
  overriding: readonly Pin[] | undefined,
  claims: string,
  trace: Trace,
): Outcome | undefined {
  const spread = hardSpreadOf(pod);
  if (overriding === undefined) {
    if (trace.check('the pod has no hard spread constraint', spread.length === 0)) return undefined;
    const detail = `The pod has a hard spread constraint, so it is not pinned to ${claims}.`;
    return { reason: reasons['hard-spread'], detail };
  }
  const risk = whyPinCouldStrand(spread, overriding);
  if (trace.check('overriding spread cannot strand the pod', !risk)) return undefined;
  return {
    reason: reasons['spread-unsafe'],
    detail: `Not pinned to ${claims}, because ${risk}.`,
  };
}

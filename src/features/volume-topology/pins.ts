/** Which part of a volume's topology is safe to write into a spec that can never be edited. */

import type { JsonObject } from '../../kube/json.js';
import { formatLabelSelector } from '../../kube/label-selector.js';
import { isLabelValue } from '../../kube/names.js';
import { NO_PROVISIONER, type VolumeTerms } from '../../kube/storage.js';
import { describeVolume, type ResolvedVolume } from '../../kube/volume-terms.js';
import { simplify } from './alternatives.js';
import { POLICY_LABEL } from './keys.js';
import type { Settings } from './settings.js';

/** The node affinity that one volume adds to its pod. */
export interface Pin {
  readonly resolved: ResolvedVolume;
  readonly terms: VolumeTerms;
}

export interface SkippedVolume {
  /** Why the volume adds nothing, as a clause. */
  readonly why: string;
  /** Set when the user should hear of it. */
  readonly warning?: 'claim-unsettled' | 'topology-invalid';
}

const NO_CLASSES: ReadonlySet<string> = new Set();

/** `classesWithVolumes` are the classes that have an Available volume. */
export function pinFor(
  resolved: ResolvedVolume,
  settings: Settings,
  classesWithVolumes = NO_CLASSES,
): Pin | SkippedVolume {
  const skip = (why: string): SkippedVolume => ({ why: `claim ${resolved.claimName} ${why}` });
  const { state, storageClass } = resolved;
  if (storageClass?.labels[POLICY_LABEL] === 'disabled') {
    return skip(`has class ${storageClass.name}, which is labelled ${POLICY_LABEL}=disabled`);
  }
  if (state === 'unbound-classless') return { why: describeVolume(resolved) };
  if (state !== 'bound' && state !== 'unbound' && state !== 'unbound-immediate') {
    return { why: describeVolume(resolved), warning: 'claim-unsettled' };
  }
  if (resolved.volume?.source === 'in-tree') {
    return skip('has an in-tree volume, whose keys the scheduler translates');
  }
  const terms = resolved.terms.map((term) =>
    term.filter(({ key }) => settings.topologyKeys.includes(key)),
  );
  const invalid = invalidValueIn(terms);
  if (invalid !== undefined) {
    const why = `allows ${JSON.stringify(invalid.slice(0, 64))}, which is not a label value`;
    return { ...skip(why), warning: 'topology-invalid' };
  }
  // Dropping an alternative would rule out nodes that the volume allows.
  if (terms.some((term) => term.length === 0)) {
    return skip('is not limited by topologyKeys');
  }
  const whyNot =
    state === 'bound' ? undefined : whyClassMayNotApply(resolved, settings, classesWithVolumes);
  return whyNot ? skip(`is unbound, and ${whyNot}`) : { resolved, terms };
}

/** Classes and old volumes may hold values for which the API server would refuse a pod. */
function invalidValueIn(terms: VolumeTerms): string | undefined {
  for (const term of terms)
    for (const { values } of term) {
      const invalid = values.find((value) => !isLabelValue(value));
      if (invalid !== undefined) return invalid;
    }
  return undefined;
}

/**
 * The scheduler enforces `allowedTopologies` only when it asks for a new volume for this very pod.
 * Any other volume may lie elsewhere, or be reachable from everywhere.
 */
function whyClassMayNotApply(
  { state, claim, template, storageClass }: ResolvedVolume,
  settings: Settings,
  classesWithVolumes: ReadonlySet<string>,
): string | undefined {
  if (!settings.classTopology) return 'classTopology is off';
  const request = claim ?? template;
  if (state === 'unbound-immediate') return 'its class binds immediately';
  if (claim?.selectedNode) return 'its volume has been asked for already';
  if (request?.access === 'many-nodes') return 'another pod may be the first to use it';
  if (request?.hasSelector) return 'selects among existing volumes';
  if (storageClass === undefined || storageClass.provisioner === NO_PROVISIONER)
    return 'its class has no provisioner';
  return classesWithVolumes.has(storageClass.name) ? 'its class has Available volumes' : undefined;
}

export function isPin(candidate: Pin | SkippedVolume): candidate is Pin {
  return 'terms' in candidate;
}

export function isBound({ resolved }: Pin): boolean {
  return resolved.state === 'bound';
}

/** Such as "data-0: zone in (a); logs-0: zone in (a,b)". Key prefixes are left out to fit a warning. */
export function describePins(pins: readonly Pin[]): string {
  const describe = ({ resolved, terms }: Pin): string => {
    const alternatives = simplify(terms).map((term) =>
      formatLabelSelector(term.map((entry) => ({ ...entry, key: entry.key.replace(/.*\//, '') }))),
    );
    return `${resolved.claimName}: ${alternatives.join(' or ') || 'no node'}`;
  };
  return pins.map(describe).join('; ');
}

/** The pin's entry in the pinned-claims annotation. */
export function claimRecordOf({ resolved }: Pin): JsonObject {
  const { claimName, claim, volume, storageClass } = resolved;
  const uid = claim?.uid || undefined;
  return volume
    ? { claim: claimName, uid, volume: volume.name }
    : { claim: claimName, uid, class: storageClass?.name };
}

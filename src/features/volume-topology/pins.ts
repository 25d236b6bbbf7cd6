/** Which part of a volume's topology is safe to write into a spec that can never be edited. */

import type { JsonObject } from '../../kube/json.js';
import { formatLabelSelector } from '../../kube/label-selector.js';
import type { VolumeTerms } from '../../kube/storage.js';
import { describeVolume, type ResolvedVolume } from '../../kube/volume-terms.js';
import { simplify } from './alternatives.js';
import { POLICY_LABEL } from './keys.js';
import type { Settings } from './settings.js';

export interface Pin {
  readonly origin: ResolvedVolume;
  readonly terms: VolumeTerms;
}

export interface Omission {
  /** Why the volume adds nothing, as a clause. */
  readonly why: string;
  /** Its location is not known yet or may be about to change, which the user should hear. */
  readonly unsettled: boolean;
}

const NO_CLASSES: ReadonlySet<string> = new Set();

/** `stockedClasses` are those with an Available volume. */
export function pinFor(
  origin: ResolvedVolume,
  settings: Settings,
  stockedClasses = NO_CLASSES,
): Pin | Omission {
  const omit = (why: string): Omission => ({
    why: `claim ${origin.claimName} ${why}`,
    unsettled: false,
  });
  const { state, storageClass } = origin;
  if (storageClass?.labels[POLICY_LABEL] === 'disabled') {
    return omit(`has class ${storageClass.name}, which is labelled ${POLICY_LABEL}=disabled`);
  }
  if (state !== 'bound' && state !== 'unbound' && state !== 'unbound-immediate') {
    return { why: describeVolume(origin), unsettled: state !== 'unbound-classless' };
  }
  if (origin.volume?.source === 'in-tree') {
    return omit('has an in-tree volume, whose keys the scheduler translates');
  }
  const terms = origin.terms.map((term) =>
    term.filter(({ key }) => settings.topologyKeys.includes(key)),
  );
  // Dropping an alternative would rule out nodes that the volume allows.
  if (terms.some((term) => term.length === 0)) {
    return omit(`is ${state === 'bound' ? 'bound' : 'unbound'}, and not limited by topologyKeys`);
  }
  const doubt = state === 'bound' ? undefined : doubtAboutClass(origin, settings, stockedClasses);
  return doubt ? omit(`is unbound, and ${doubt}`) : { origin, terms };
}

/** `allowedTopologies` limits only new volumes, so it says nothing where an existing one may be chosen. */
function doubtAboutClass(
  { claim, template, storageClass }: ResolvedVolume,
  settings: Settings,
  stockedClasses: ReadonlySet<string>,
): string | undefined {
  if (!settings.classTopology) return 'classTopology is off';
  if ((claim ?? template)?.hasSelector) return 'selects among existing volumes';
  if (storageClass?.provisioner === 'kubernetes.io/no-provisioner')
    return 'its class has no provisioner';
  if (storageClass && stockedClasses.has(storageClass.name))
    return 'its class has Available volumes';
  return undefined;
}

export function isPin(candidate: Pin | Omission): candidate is Pin {
  return 'terms' in candidate;
}

export function isBound({ origin }: Pin): boolean {
  return origin.state === 'bound';
}

/** Such as "data-0: zone in (a); logs-0: zone in (a,b)". Key prefixes are left out to fit a warning. */
export function describePins(pins: readonly Pin[]): string {
  const describe = ({ origin, terms }: Pin): string => {
    const alternatives = simplify(terms).map((term) =>
      formatLabelSelector(term.map((entry) => ({ ...entry, key: entry.key.replace(/.*\//, '') }))),
    );
    return `${origin.claimName}: ${alternatives.join(' or ') || 'no node'}`;
  };
  return pins.map(describe).join('; ');
}

/** The pin's entry in the pinned-claims annotation. */
export function recordOf({ origin }: Pin): JsonObject {
  const { claimName, claim, volume, storageClass } = origin;
  const uid = claim?.uid || undefined;
  return volume
    ? { claim: claimName, uid, volume: volume.name }
    : { claim: claimName, uid, class: storageClass?.name };
}

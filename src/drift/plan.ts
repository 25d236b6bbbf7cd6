/** What to do about one owner's findings. `drift` prints it as commands, and `repair` carries it out. */
import type { Drift } from '../admission/engine.js';
import type { Inspection } from '../installation/inspection.js';
import { summarise } from '../runtime/summarise.js';
import { rolloutOf } from './rollout.js';
import { objectsOf, type ScannedObject, type ScannedOwner } from './scan.js';

export type Step = (
  | { readonly type: 'none' }
  /** A pod without a controller. */
  | { readonly type: 'recreate'; readonly pod: ScannedObject }
  | Replacement
) & {
  /** What the step does not cover, and why. */
  readonly notes: readonly string[];
};

/** A controller makes new pods, from `template` once that has been put right. */
export interface Replacement {
  readonly type: 'replace';
  /** If it must change. That starts a rollout. */
  readonly template: ScannedObject | undefined;
  /** The drifted pods, less those that the update strategy holds back. */
  readonly pods: readonly ScannedObject[];
  /** Those of `pods` that must be removed, because no rollout gets past them. They serve nobody. */
  readonly stuck: readonly ScannedObject[];
  readonly restarts: number;
  readonly paused: boolean;
}

/** A pure function of what has been observed. */
export function nextStep(
  scanned: ScannedOwner,
  { configuration }: Pick<Inspection, 'configuration'>,
): Step {
  const findings = objectsOf(scanned).flatMap((each) => each.findings);
  if (findings.length === 0) return { type: 'none', notes: [] };
  // The findings then come from the defaults, and Berth may be running with something else.
  if (configuration === 'guessed' && findings.some(({ removes }) => removes)) {
    const note =
      'The configuration was guessed, so nothing is offered that takes it off a slice. Pass --config.';
    return { type: 'none', notes: [note] };
  }
  const notes = [...new Set(findings.flatMap((finding) => whyNoRestartHelps(finding) ?? []))];
  const first = objectsOf(scanned).find(isFixable);
  if (first === undefined || findings.some(({ fix }) => fix === 'blocked'))
    return {
      type: 'none',
      notes: notes.length > 0 ? notes : ["Berth's controller will put this right."],
    };
  return scanned.owner.kind === 'Pod'
    ? { type: 'recreate', pod: first, notes }
    : replacementWithinStrategy(scanned, notes);
}

function replacementWithinStrategy(scanned: ScannedOwner, notes: readonly string[]): Step {
  const rollout = scanned.workload && rolloutOf(scanned.workload);
  const template = scanned.template && isFixable(scanned.template) ? scanned.template : undefined;
  const drifted = scanned.pods.filter(isFixable);
  const pods = drifted.filter(({ name }) => !rollout?.whyHeld(name));
  const held = drifted.map(({ name }) => name).filter((name) => rollout?.whyHeld(name));
  const allNotes = held[0]
    ? [
        ...notes,
        `Left for you to replace, because ${rollout?.whyHeld(held[0])}: ${summarise(held)}. To stay available, delete one at a time.`,
      ]
    : notes;
  if (template === undefined && pods.length === 0) return { type: 'none', notes: allNotes };
  // Only a Deployment's rollout replaces a pod that cannot start. The others wait for it.
  const replacesPending = template !== undefined && scanned.owner.kind === 'Deployment';
  return {
    type: 'replace',
    template,
    pods,
    stuck: replacesPending ? [] : pods.filter(({ pending }) => pending),
    restarts: template && rollout ? rollout.replaced : pods.length,
    paused: rollout?.paused === true,
    notes: allNotes,
  };
}

function isFixable({ findings }: ScannedObject): boolean {
  return findings.some((each) => each.fix !== 'wait' && whyNoRestartHelps(each) === undefined);
}

function whyNoRestartHelps({ fix, reason, feature, audited }: Drift): string | undefined {
  if (fix === 'manual' || fix === 'blocked') return reason.remedy ?? reason.summary;
  return audited
    ? `${feature} is in audit mode, so this is what would change once it is enforced.`
    : undefined;
}

import type { Inspection } from '../installation/inspection.js';
import { commandFor, type Fix } from './commands.js';
import { nextStep } from './plan.js';
import { hasDrift, objectsOf, type ScannedOwner } from './scan.js';

/** An owner, what is wrong with it and its pods, and the fix. This is also the shape of `-o json`. */
export interface DriftGroup extends Fix {
  readonly namespace: string;
  readonly owner: { readonly kind: string; readonly name: string };
  readonly findings: readonly {
    readonly kind: string;
    readonly name: string;
    readonly feature: string;
    readonly reason: string;
    readonly message: string;
    /** The feature is in audit mode here, so this is what would change. */
    readonly audited: boolean;
  }[];
}

type ReportContext = Pick<Inspection, 'configuration' | 'kubectlOptions'>;

/** One group for each owner that needs attention. */
export function driftGroupsOf(
  context: ReportContext,
  owners: readonly ScannedOwner[],
): DriftGroup[] {
  return owners.filter(hasDrift).map((owner) => driftGroupOf(context, owner));
}

export function driftGroupOf(context: ReportContext, scanned: ScannedOwner): DriftGroup {
  const { namespace, owner } = scanned;
  const findings = objectsOf(scanned).flatMap(({ kind, name, findings: own }) =>
    own.map(({ feature, reason, detail, audited }) => ({
      kind,
      name,
      feature,
      reason: reason.code,
      message: detail ?? reason.summary,
      audited,
    })),
  );
  const step = nextStep(scanned, context);
  const fix = commandFor(step, owner, ['-n', namespace, ...context.kubectlOptions]);
  return {
    namespace,
    owner: { kind: owner.kind, name: owner.name },
    findings,
    command: fix.command,
    notes: [...step.notes, ...fix.notes],
  };
}

import { alsoHolding, creationOf } from '../admission/creation.js';
import { isWarningFor } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { Inspection } from '../installation/inspection.js';
import { plannedOwner } from '../kube/workloads.js';
import { commandFor, type Fix } from './commands.js';
import { newPodOf } from './new-pod.js';
import { Observer, type ObservedOwner } from './observe.js';
import { planOf } from './plan.js';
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
  /** How many pods `repair` would restart. */
  readonly restarts: number;
  /** What Berth would warn of, on admitting a new pod. */
  readonly warnings: readonly string[];
}

/** One group for each owner that needs attention. */
export async function reportDrift(
  inspection: Inspection,
  owners: readonly ScannedOwner[],
): Promise<DriftGroup[]> {
  const observer = new Observer(inspection);
  const groups: DriftGroup[] = [];
  for (const owner of owners.filter(hasDrift))
    groups.push(await reportOwner(inspection, await observer.observe(owner)));
  return groups;
}

export async function reportOwner(
  inspection: Inspection,
  observed: ObservedOwner,
): Promise<DriftGroup> {
  const { namespace, owner } = observed;
  const findings = objectsOf(observed).flatMap(({ kind, name, findings: own }) =>
    own.map(({ feature, reason, detail, audited }) => ({
      kind,
      name,
      feature,
      reason: reason.code,
      message: detail ?? reason.summary,
      audited,
    })),
  );
  const plan = planOf(observed, inspection);
  // A command would act on the cluster as it is, and not as the preview has it.
  const fix = inspection.isPreview ? undefined : commandFor(plan, observed, inspection);
  return {
    namespace,
    owner: { kind: owner.kind, name: owner.name },
    findings,
    command: fix?.command,
    notes: [...plan.notes, ...(fix?.notes ?? [])],
    restarts: plan.restarts,
    warnings: await foreseeWarnings(inspection, observed),
  };
}

/** Those that only say again what a finding says are left out. */
async function foreseeWarnings(
  { engine, reader }: Inspection,
  observed: ObservedOwner,
): Promise<string[]> {
  const { workload, namespace } = observed;
  const pod = hasDrift(observed) ? newPodOf(observed, workload) : undefined;
  // Admission reads the selector of the pod's owner, which would cost a request for each workload.
  const state = alsoHolding(reader, workload ? [plannedOwner(workload, namespace)] : []);
  const admission = pod && (await orForbidden(engine.admit(creationOf(pod, ''), state)));
  if (admission === undefined || admission instanceof ForbiddenError) return [];
  const findings = objectsOf(observed).flatMap((each) => each.findings);
  return admission.verdicts.flatMap(({ feature, result, reason, warnings }) =>
    warnings.filter(
      (warning) =>
        !(result === 'audited' && isWarningFor(warning, feature, reason.code)) &&
        !findings.some((finding) => isWarningFor(warning, finding.feature, finding.reason.code)),
    ),
  );
}

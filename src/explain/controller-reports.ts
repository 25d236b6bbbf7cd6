import { unknownOutcomeOf } from '../admission/engine.js';
import { settle } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { ObjectVerdict } from '../features/feature.js';
import type { KubeObject } from '../kube/objects.js';
import { asObject } from '../kube/unchecked.js';
import type { FeatureReport } from './explanation.js';
import type { Inspection } from '../installation/inspection.js';

/** What the controllers make of an object, in the same shape as a hook's report. */
export async function controllerReports(
  { explainers, reader }: Inspection,
  object: KubeObject,
  namespace: string,
): Promise<FeatureReport[]> {
  const stored = { ...object, metadata: { ...asObject(object.metadata), namespace } };
  const reports: FeatureReport[] = [];
  for (const [feature, explain] of explainers) {
    const found = await orForbidden(explain(stored, reader));
    if (found === undefined) continue;
    const outcome: ObjectVerdict =
      found instanceof ForbiddenError ? unknownOutcomeOf(found) : found;
    const { result, reason, message, remedy, warnings } = settle(
      feature,
      'explain',
      outcome,
      object,
    ).verdict;
    reports.push({
      feature,
      mode: 'explain',
      routing: [],
      handledBy: undefined,
      checks: [],
      decidedBy: undefined,
      result,
      reason: reason.code,
      message,
      remedy,
      patch: [],
      warnings,
      records: outcome.records ?? [],
      notes: outcome.notes ?? [],
    });
  }
  return reports;
}

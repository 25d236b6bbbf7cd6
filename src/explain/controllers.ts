import { unknownOutcomeOf } from '../admission/engine.js';
import { RecordedTrace, type TraceEntry } from '../admission/trace.js';
import { settle, type Verdict } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { Reader } from '../cluster/source.js';
import type { Assembly } from '../config/assembly.js';
import type { ObjectVerdict } from '../features/feature.js';
import type { KubeObject } from '../kube/objects.js';

export interface ControllerExplanation extends Verdict, Pick<ObjectVerdict, 'records' | 'notes'> {
  /** A controller judges the object once it is stored, so no mode of admission applies. */
  readonly mode: 'explain';
  readonly steps: readonly TraceEntry[];
}

/** What the controllers make of an object, which must name its namespace. */
export async function explainControllers(
  explainers: Assembly['explainers'],
  object: KubeObject,
  reader: Reader,
): Promise<ControllerExplanation[]> {
  const explanations: ControllerExplanation[] = [];
  for (const [feature, explain] of explainers) {
    const trace = new RecordedTrace();
    const found = await orForbidden(explain(object, reader, trace));
    if (found === undefined) continue;
    const outcome: ObjectVerdict =
      found instanceof ForbiddenError ? unknownOutcomeOf(found) : found;
    const { records = [], notes = [] } = outcome;
    const { verdict } = settle(feature, 'enforce', outcome, object);
    explanations.push({ ...verdict, mode: 'explain', steps: trace.steps, records, notes });
  }
  return explanations;
}

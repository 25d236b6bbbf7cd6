import { decodeReview } from '../../src/admission/review.js';
import { assemble } from '../../src/app/assembly.js';
import { Snapshot } from '../../src/cluster/snapshot.js';
import { parseConfig } from '../../src/config/load.js';
import { systemClock } from '../../src/runtime/clock.js';
import { applyPatch } from './berth.js';
import { review } from './objects.js';

/** The real engine over a snapshot, in this process. `request` overrides fields of the review. */
export function engineOver(state, config = {}, clock = systemClock) {
  const { engine } = assemble(parseConfig({ name: 'config', text: JSON.stringify(config) }), clock);
  const snapshot = new Snapshot(state);
  const subjectOf = (object, request) => decodeReview(review(object, request)).subject;
  return {
    /** One feature's verdict, with the `patch` that is sent and the `object` that it gives. */
    async admit(feature, object, request) {
      const { verdicts, operations } = await engine.admit(
        subjectOf(object, request),
        snapshot,
        feature,
      );
      return {
        ...verdicts[0],
        code: verdicts[0].reason.code,
        patch: operations,
        object: applyPatch(object, operations),
      };
    },
    explain: (object, request) => engine.explain(subjectOf(object, request), snapshot),
    drift: (object) => engine.drift(subjectOf(object), snapshot),
  };
}

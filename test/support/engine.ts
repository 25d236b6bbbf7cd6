import { decodeReview } from '../../src/admission/review.js';
import { assemble } from '../../src/config/assembly.js';
import { Snapshot } from '../../src/cluster/snapshot.js';
import { parseConfig } from '../../src/config/load.js';
import { explainControllers } from '../../src/explain/controllers.js';
import { systemClock } from '../../src/runtime/clock.js';
import { applyPatch } from './berth.js';
import { review } from './objects.js';

/** The real engine over a snapshot, in this process. `fields` overrides fields of the review. */
export function engineOver(state, config = {}, clock = systemClock) {
  const { engine, explainers } = assemble(
    parseConfig({ name: 'config', text: JSON.stringify(config) }),
    clock,
  );
  const snapshot = new Snapshot(state);
  const requestOf = (object, fields) => decodeReview(review(object, fields)).request;
  return {
    /** One feature's verdict, with the `patch` that is sent and the `object` that it gives. */
    async admit(feature, object, fields) {
      const { verdicts, operations } = await engine.admit(
        requestOf(object, fields),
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
    explain: (object, fields) => engine.explain(requestOf(object, fields), snapshot),
    explainControllers: (object) => explainControllers(explainers, object, snapshot),
    drift: (object) => engine.drift(requestOf(object), snapshot),
  };
}

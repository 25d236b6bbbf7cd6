import { applyEdits } from '../../../src/admission/patch.js';
import {
  holdByOnDelete,
  holdByPause,
  holdDeployment,
  holdStatefulSet,
  withoutHold,
} from '../../../src/drift/hold.js';
import { merged } from '../../support/objects.js';

const withSpec = (spec) => ({ kind: 'StatefulSet', metadata: { labels: { app: 'web' } }, spec });
const holdAtFour = (workload) => holdStatefulSet(workload, 4);

test.each([
  [{ minReadySeconds: 12, progressDeadlineSeconds: 2_147_483_647 }, holdDeployment],
  [{ updateStrategy: { rollingUpdate: { partition: 1, maxUnavailable: 2 } } }, holdAtFour],
  [{ updateStrategy: { type: 'RollingUpdate' } }, holdAtFour],
  [{ replicas: 2 }, holdByPause],
  ...[
    undefined,
    { partition: 0 },
    { partition: 0, maxUnavailable: 2 },
    { partition: 0, maxUnavailable: '25%' },
  ].map((rollingUpdate) => [
    { updateStrategy: { type: 'RollingUpdate', rollingUpdate } },
    holdByOnDelete,
  ]),
])('releasing gives back %j', (spec, hold) => {
  const held = applyEdits(withSpec(spec), hold(withSpec(spec))).object;
  expect(held.spec).not.toEqual(spec);
  expect(withoutHold(held)).toEqual(withSpec(spec));
});

test('a field that someone has changed during the hold stays as they left it', () => {
  const workload = withSpec({ minReadySeconds: 5, progressDeadlineSeconds: 600 });
  const held = applyEdits(workload, holdDeployment(workload)).object;
  expect(withoutHold(merged(held, { spec: { minReadySeconds: 30 } }))).toEqual(
    withSpec({ minReadySeconds: 30, progressDeadlineSeconds: 600 }),
  );
});

import { Snapshot } from '../../../src/cluster/snapshot.js';
import { availabilityOf } from '../../../src/drift/availability.js';
import { Observer } from '../../../src/drift/observe.js';

test("a custom controller's pod is available once it has passed that one's minReadySeconds", async () => {
  const owner = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', name: 'api' };
  const { name, ...type } = owner;
  const state = new Snapshot([
    { ...type, metadata: { namespace: 'shop', name }, spec: { replicas: 2, minReadySeconds: 12 } },
  ]);
  const observer = new Observer({ inventory: state, reader: state, clock: { now: () => 20_000 } });
  const pods = [0, 10_000].map((since) => ({ ready: true, since, labels: {}, findings: [] }));
  const observed = await observer.observe({ namespace: 'shop', owner, pods });
  expect(availabilityOf(observed).rollout.available).toBe(1);
});

import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ControlPlane } from '../support/control-plane.js';
import { engineOver } from '../support/engine.js';
import { merged } from '../support/objects.js';
import {
  claim,
  expression,
  mounting,
  nodeAffinity,
  pod,
  volume,
  ZONE,
} from '../support/selection-objects.js';
import { storageClass } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { inParallel, until } from '../support/wait.js';

const SEED = Number(process.env.SEED ?? 6);
const GROUPS = 20;
const POOLS_PER_GROUP = 3;
const PODS_PER_GROUP = 25;
const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const GPU = 'example.com/gpu';
const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';

/** Every pool defines the well-known labels among these, because Berth leaves undefined ones open. */
const VALUES = {
  [ZONE]: ['a', 'b', 'c'],
  'kubernetes.io/arch': ['amd64', 'arm64'],
  team: ['web', 'ml', ''],
  cores: ['2', '8', '016', 'many'],
};
const valueOf = (key: string) => fc.constantFrom(...VALUES[key === BETA_ZONE ? ZONE : key]);
const anyKey = fc.constantFrom(...Object.keys(VALUES), BETA_ZONE);

const requirement = fc.oneof(
  {
    weight: 3,
    arbitrary: anyKey.chain((key) =>
      fc
        .tuple(
          fc.constantFrom('In', 'NotIn'),
          fc.uniqueArray(valueOf(key), { minLength: 1, maxLength: 2 }),
        )
        .map(([operator, values]) => expression(key, operator, ...values)),
    ),
  },
  {
    weight: 1,
    arbitrary: fc
      .tuple(anyKey, fc.constantFrom('Exists', 'DoesNotExist'))
      .map((parts) => expression(...parts)),
  },
  {
    weight: 1,
    arbitrary: fc
      .tuple(fc.constantFrom('Gt', 'Lt'), fc.constantFrom('1', '2', '8', '16'))
      .map((parts) => expression('cores', ...parts)),
  },
);
const terms = (minLength: number) =>
  fc.array(fc.array(requirement, { minLength: 1, maxLength: 2 }), { minLength, maxLength: 3 });
const sometimes = <T>(arbitrary: fc.Arbitrary<T>) =>
  fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });

const effect = fc.constantFrom('NoSchedule', 'PreferNoSchedule', 'NoExecute');
const taint = fc.record({
  key: fc.constantFrom('gpu', 'spot'),
  value: fc.constantFrom('', 'yes'),
  effect,
});
const toleration = fc.oneof(
  taint,
  fc.record(
    { key: fc.constantFrom('gpu', 'spot', ''), operator: fc.constant('Exists'), effect },
    { requiredKeys: ['key', 'operator'] },
  ),
);

const poolShape = fc.record({
  labels: fc.record(Object.fromEntries(Object.keys(VALUES).map((key) => [key, valueOf(key)])), {
    requiredKeys: [ZONE, 'kubernetes.io/arch'],
  }),
  taints: fc.array(taint, { maxLength: 1 }),
  // All the pods of a group fit on the larger at once, so what is already placed never matters.
  nodeSize: fc.record({ cpu: fc.constantFrom('10', '10000'), [GPU]: fc.constantFrom('0', '100') }),
  residents: fc.constantFrom(0, 0, 2, 4),
});

const podShape = fc.record({
  selector: sometimes(anyKey.chain((key) => valueOf(key).map((value) => ({ [key]: value })))),
  required: terms(0),
  preferred: fc.array(fc.tuple(fc.integer({ min: 1, max: 100 }), requirement), { maxLength: 2 }),
  tolerations: fc.array(toleration, { maxLength: 2 }),
  cpu: fc.constantFrom('10m', '10m', '50'),
  diskTerms: sometimes(terms(1)),
  diskZones: sometimes(fc.constantFrom('a', 'b', 'a__c')),
  classZones: sometimes(fc.uniqueArray(valueOf(ZONE), { minLength: 1, maxLength: 2 })),
  gpus: fc.constantFrom(0, 0, 0, 0, 1),
  // It counts the residents and not itself, so that the order of scheduling does not matter.
  spread: fc.option(
    fc.record(
      {
        topologyKey: fc.constantFrom(ZONE, ZONE, 'team'),
        maxSkew: fc.constantFrom(1, 1, 2),
        minDomains: fc.constantFrom(1, 2, 3),
        nodeAffinityPolicy: fc.constantFrom('Honor', 'Ignore'),
        nodeTaintsPolicy: fc.constantFrom('Honor', 'Ignore'),
      },
      { requiredKeys: ['topologyKey', 'maxSkew'] },
    ),
    { nil: undefined, freq: 2 },
  ),
});

describeLive('selection and kube-scheduler', ['kube-scheduler'], () => {
  let plane;
  beforeAll(async () => {
    plane = await ControlPlane.start();
    await plane.addNamespace('shop');
  });
  afterAll(() => plane?.stop());

  /** A label keeps each group of pods to its own few pools, so that one cluster holds many cases. */
  async function addPool({ residents, ...shape }, index: number) {
    const name = `pool-${index}`;
    const labels = { ...shape.labels, group: `g${index % GROUPS}` };
    const allocatable = { ...shape.nodeSize, pods: '250' };
    await plane.addNode(name, {
      metadata: { labels: { ...labels, [BETA_ZONE]: labels[ZONE] } },
      spec: { taints: shape.taints },
      status: { allocatable, capacity: allocatable },
    });
    for (let count = 0; count < residents; count++) {
      const metadata = { labels: { resident: labels.group } };
      await plane.api.create(pod(`resident-${index}-${count}`, { nodeName: name }, metadata));
    }
    return { ...shape, name, labels };
  }

  async function addPod(shape, index: number) {
    const name = `pod-${index}`;
    const storage = [];
    if (shape.diskTerms) {
      const bound = await plane.api.create(claim(name, { volumeName: name }));
      const claimRef = { namespace: 'shop', name, uid: bound.metadata.uid };
      const labels = shape.diskZones && { [ZONE]: shape.diskZones };
      const stored = merged(volume(name, shape.diskTerms, { claimRef }), { metadata: { labels } });
      storage.push(bound, await plane.api.create(stored));
    } else if (shape.classZones) {
      storage.push(
        await plane.api.create(storageClass(name, shape.classZones)),
        await plane.api.create(claim(name, { storageClassName: name })),
      );
    }
    const group = `g${index % GROUPS}`;
    const resources = { requests: { cpu: shape.cpu }, limits: { [GPU]: String(shape.gpus) } };
    const labelSelector = { matchLabels: { resident: group } };
    const created = await plane.api.create(
      pod(name, {
        containers: [{ name: 'app', image: 'app', resources }],
        ...(storage.length > 0 && mounting(name)),
        topologySpreadConstraints: shape.spread && [
          { ...shape.spread, whenUnsatisfiable: 'DoNotSchedule', labelSelector },
        ],
        nodeSelector: { ...shape.selector, group },
        affinity: nodeAffinity(shape.required, shape.preferred),
        tolerations: shape.tolerations,
      }),
    );
    return { created, storage };
  }

  test('Berth finds a pool exactly when the scheduler finds a node', async () => {
    const sample = (shape, numRuns: number) => fc.sample(shape, { seed: SEED, numRuns });
    const pools = await inParallel(sample(poolShape, GROUPS * POOLS_PER_GROUP), 8, addPool);
    const cases = await inParallel(sample(podShape, GROUPS * PODS_PER_GROUP), 8, addPod);
    // Started last, it knows every node and volume before its first verdict.
    plane.startScheduler();
    const nodeOf = await until(
      'the scheduler has judged every pod',
      async () => {
        const pods = await plane.api.list('v1', 'Pod', 'shop');
        const claims = await plane.api.list('v1', 'PersistentVolumeClaim', 'shop');
        // A pod whose volume is yet to be made has its node on its claim.
        const chosen = new Map([
          ...claims.map(({ metadata }) => [metadata.name, metadata.annotations?.[SELECTED_NODE]]),
          ...pods.flatMap(({ metadata, spec }) =>
            spec.nodeName ? [[metadata.name, spec.nodeName]] : [],
          ),
        ]);
        const isJudged = ({ metadata, status }) => status.conditions || chosen.get(metadata.name);
        return pods.every(isJudged) && chosen;
      },
      { intervalMs: 250 },
    );

    const residents = await plane.api.list('v1', 'Pod', 'shop', { labelSelector: 'resident' });
    const engine = engineOver(
      [
        ...cases.flatMap(({ storage }) => storage),
        ...residents,
        ...(await plane.api.list('v1', 'Node')),
      ],
      { selection: { enabled: true, pools } },
    );
    let decidedBySpread = 0;
    const disagreements = [];
    for (const { created } of cases) {
      const [{ reason, message }] = await engine.explainControllers(created);
      const node = nodeOf.get(created.metadata.name);
      const expected = node ? ['pool-selected'] : ['no-pool-fits', 'pod-unsatisfiable'];
      if (/required spread needs \S+ set and not in/.test(message)) decidedBySpread += 1;
      if (!expected.includes(reason.code))
        disagreements.push({ node, message, spec: created.spec });
    }
    expect(disagreements).toEqual([]);
    const placed =
      cases.filter(({ created }) => nodeOf.get(created.metadata.name)).length / cases.length;
    expect(decidedBySpread).toBeGreaterThanOrEqual(10);
    expect(placed).toBeGreaterThanOrEqual(0.15);
    expect(placed).toBeLessThanOrEqual(0.75);
  });
});

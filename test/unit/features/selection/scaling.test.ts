import { FakeClock } from '../../../support/fake-clock.js';
import { merged, node } from '../../../support/objects.js';
import { SelectionRig } from '../../../support/selection-controller.js';
import { HOST, pod, requesting, stuckPod, ZONE } from '../../../support/selection-objects.js';
import { spreadOver } from '../../../support/storage.js';

const GPU = 'nvidia.com/gpu';
const DB = { labels: { app: 'db' }, creationTimestamp: '2025-06-01T12:00:00Z' };
let clock: FakeClock;
let rig: SelectionRig;

async function pass(seconds: number) {
  for (let second = 0; second < seconds; second++) await clock.advance(1000);
}

async function start(pools, ...objects) {
  clock = new FakeClock();
  rig = new SelectionRig(clock, pools);
  rig.put(...objects);
  await pass(4);
}

const burst = (count, spec, prefix = 'p') =>
  Array.from({ length: count }, (_, index) => stuckPod(`${prefix}${index}`, spec, DB));
const needed = (pool) => rig.metric(`berth_selection_needed_nodes{pool="${pool}",kind="pool"}`);
const nodeOf = (name, labels, more = {}) =>
  node(
    name,
    merged({ metadata: { uid: name, labels, creationTimestamp: DB.creationTimestamp } }, more),
  );

afterEach(() => rig.stop());

describe('the gauge of needed nodes', () => {
  const pool = { name: 'p', nodeSize: { cpu: '7500m', memory: '28Gi', [GPU]: 2 } };
  const apart = [{ topologyKey: HOST, labelSelector: { matchLabels: DB.labels } }];
  const port = { containers: [{ name: 'app', ports: [{ hostPort: 80 }] }] };

  test.each([
    ['CPU that does not divide a node', burst(12, requesting({ cpu: 2 })), 4],
    [
      'small pods in the gaps',
      [...burst(3, requesting({ cpu: 1 }), 's'), ...burst(3, requesting({ cpu: 6 }))],
      3,
    ],
    ['devices', burst(5, requesting({ [GPU]: 1 })), 3],
    ['pods with no requests', burst(111, {}), 2],
    [
      'anti-affinity of the earlier pod alone',
      [
        ...burst(
          1,
          {
            ...requesting({ cpu: 1 }),
            affinity: {
              podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart },
            },
          },
          'shy',
        ),
        ...burst(2, {}),
      ],
      2,
    ],
    ['a host port', burst(3, port), 3],
    [
      'anti-affinity',
      burst(4, {
        affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } },
      }),
      4,
    ],
    ['spread by hostname', [nodeOf('n', {}), ...burst(5, spreadOver(HOST, { maxSkew: 2 }))], 3],
    [
      'two zones',
      ['a', 'b'].flatMap((zone) => burst(1, { nodeSelector: { [ZONE]: zone } }, zone)),
      2,
    ],
    ['pods that are not judged', burst(3, { resourceClaims: [{ name: 'c' }] }), 0],
  ])('packs %s', async (_name, objects, expected) => {
    await start([pool], ...objects);
    expect(await needed('p')).toBe(expected);
  });

  test("counts what is beyond a pool's limits for the next pool", async () => {
    const pools = [
      { ...pool, weight: 1, limits: { nodes: 2 } },
      { ...pool, name: 'q' },
    ];
    await start(pools, ...burst(5, requesting({ cpu: 7 })));
    expect([await needed('p'), await needed('q')]).toEqual([2, 3]);
  });

  test('shares a spread among zones, and asks nothing of one that may have room', async () => {
    const pools = ['a', 'b'].map((zone) => ({ ...pool, name: zone, labels: { [ZONE]: zone } }));
    const nodes = ['a', 'b'].map((zone) => nodeOf(zone, { [ZONE]: zone }));
    await start(pools, ...nodes, ...burst(6, { ...requesting({ cpu: 7 }), ...spreadOver(ZONE) }));
    expect([await needed('a'), await needed('b')]).toEqual([3, 3]);
    rig.put(pod('running', { nodeName: 'a' }, DB));
    await pass(4);
    expect([await needed('a'), await needed('b')]).toEqual([0, 3]);
  });
});

test('scheduled pods are cached only while a pending pod has a hard spread constraint', async () => {
  const [spread] = burst(1, spreadOver(ZONE), 'spread');
  await start([{ name: 'p' }], ...burst(2, {}), pod('running', { nodeName: 'a' }));
  expect(rig.caches()).not.toContain('scheduled-pods');
  rig.put(spread);
  await pass(1);
  expect(rig.caches()).toContain('scheduled-pods');
  rig.remove(spread);
  await pass(1);
  expect(rig.caches()).not.toContain('scheduled-pods');
});

describe('the hand-over', () => {
  const scaled = (name, more = {}) => ({
    name,
    labels: { pool: name },
    nodeSize: { cpu: 4 },
    maxNodes: 10,
    scaleTarget: { apiVersion: 'example.com/v1', kind: 'Group', name },
    ...more,
  });
  const big = requesting({ cpu: 4 });
  const said = () => rig.events.map(({ reason }) => reason);

  test.each([
    ['not Ready', { status: { conditions: [{ type: 'Ready', status: 'False' }] } }],
    ['under a start-up taint', { spec: { taints: [{ key: 'cni', effect: 'NoSchedule' }] } }],
    ['without its devices', { status: { allocatable: { [GPU]: 0 } } }],
  ])('a node that is %s is still on its way, and a long-broken one is not', async (_name, flaw) => {
    await start([scaled('p', { nodeSize: { cpu: 4, [GPU]: 1 } })], ...burst(1, big));
    const starting = nodeOf(
      'n',
      { pool: 'p' },
      merged({ status: { allocatable: { [GPU]: 1 } } }, flaw),
    );
    rig.put(starting);
    await pass(60);
    expect(rig.replicas.get('p')).toBe(1);
    rig.put(
      merged(starting, { metadata: { creationTimestamp: '2025-01-01T00:00:00Z' } }),
      ...burst(1, big, 'later'),
    );
    await pass(5);
    expect(rig.replicas.get('p')).toBe(2);
  });

  test('nodes that take none of their pods are not asked for again', async () => {
    await start([scaled('p')], ...burst(2, big));
    rig.put(nodeOf('n1', { pool: 'p' }), nodeOf('n2', { pool: 'p' }));
    await pass(120);
    expect(rig.replicas.get('p')).toBe(2);
    expect(said()).toEqual(expect.arrayContaining(['NodesJoined', 'NodesDidNotHelp']));
  });

  test('replicas that are set back are not raised again, and no node is said to have joined', async () => {
    await start([scaled('p', { weight: 1 }), scaled('q')], ...burst(2, big));
    rig.replicas.set('p', 0);
    await pass(120);
    expect(Object.fromEntries(rig.replicas)).toEqual({ p: 0, q: 2 });
    expect(said().filter((reason) => /^(Nodes|Replicas)(?!Requested)/.test(reason))).toEqual([
      'ReplicasLowered',
    ]);
  });

  test('a pool that timed out asks again once its replicas are lowered', async () => {
    await start([scaled('p', { joinTimeoutSeconds: 60 })], ...burst(2, big));
    await pass(70);
    expect(said()).toContain('NodesTimedOut');
    rig.replicas.set('p', 0);
    await pass(10);
    expect(rig.replicas.get('p')).toBe(2);
  });

  test('pods beyond maxNodes go to the next pool, and replicas above it are not lowered', async () => {
    await start([scaled('p', { weight: 1, maxNodes: 2 }), scaled('q')], ...burst(5, big));
    expect([...rig.replicas]).toEqual([
      ['p', 2],
      ['q', 3],
    ]);
    rig.replicas.set('p', 4);
    rig.put(...burst(4, big, 'more'));
    await pass(5);
    expect([...rig.replicas]).toEqual([
      ['p', 4],
      ['q', 5],
    ]);
  });

  test('a pool of unknown size gets one node, and then as many as that size needs', async () => {
    const pods = burst(6, big);
    await start([scaled('p', { nodeSize: {} })], ...pods);
    expect(rig.replicas.get('p')).toBe(1);
    rig.put(nodeOf('n', { pool: 'p' }));
    for (const placed of pods.slice(0, 2)) rig.remove(placed);
    await pass(30);
    expect(rig.replicas.get('p')).toBe(3);
  });

  test('a pool whose labels match more Nodes than it has replicas asks for nothing', async () => {
    await start([scaled('p')], nodeOf('stranger', { pool: 'p' }), ...burst(2, big));
    await pass(30);
    expect(rig.replicas.get('p')).toBeUndefined();
    expect(said()).toContain('ScaleTargetUnusable');
  });

  test('a target that does not answer keeps its pods for two minutes', async () => {
    await start([scaled('p', { weight: 1 }), scaled('q')], ...burst(2, big));
    rig.unreachable.add('p');
    await pass(100);
    expect(rig.replicas.get('q')).toBeUndefined();
    await pass(30);
    expect(rig.replicas.get('q')).toBe(2);
  });
});

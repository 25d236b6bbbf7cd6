import { ApiError, ForbiddenError } from '../../../../src/cluster/api-errors.js';
import { FakeClock } from '../../../support/fake-clock.js';
import { merged, namespace, node, workload } from '../../../support/objects.js';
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

const LATER = { metadata: { creationTimestamp: '2025-06-01T12:00:05Z' } };
const replicas = () => Object.fromEntries(rig.replicas);
const toldTo = (name) =>
  rig.events
    .filter(({ involvedObject }) => involvedObject.name === name)
    .map(({ reason }) => reason);
const failures = () => rig.health.failures.map(({ task, cause }) => `${task}: ${cause}`);
const resident = (nodeName, spec = {}, metadata = {}) =>
  pod(`on-${nodeName}`, { nodeName, ...spec }, metadata);
const tainted = (key, value = '') => ({ spec: { taints: [{ key, value, effect: 'NoSchedule' }] } });

/** A new leader finds pools that each have one replica, and has time to act. */
async function takeOver(pools, ...objects) {
  clock = new FakeClock();
  rig = new SelectionRig(clock, pools);
  for (const { name } of pools) rig.replicas.set(name, 1);
  rig.put(...objects);
  await pass(25);
}

describe('the hand-over', () => {
  test.each([
    ['not Ready', { status: { conditions: [{ type: 'Ready', status: 'False' }] } }],
    ['under a start-up taint', tainted('node.cilium.io/agent-not-ready')],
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
    expect(rig.replicas.get('p')).toBe(3);
  });

  test('nodes that take none of their pods are not asked for again', async () => {
    await start([scaled('p')], ...burst(2, big));
    rig.put(nodeOf('n1', { pool: 'p' }, LATER), nodeOf('n2', { pool: 'p' }, LATER));
    await pass(120);
    expect(rig.replicas.get('p')).toBe(2);
    expect(said()).toEqual(expect.arrayContaining(['NodesJoined', 'NodesDidNotHelp']));
  });

  test('replicas that are set back are not raised again, and no node is said to have joined', async () => {
    await start([scaled('p', { weight: 1 }), scaled('q')], ...burst(2, big));
    rig.replicas.set('p', 0);
    await pass(120);
    expect(Object.fromEntries(rig.replicas)).toEqual({ p: 0, q: 2 });
    expect(toldTo('p')).toEqual(['NodesRequested', 'ReplicasLowered']);
    expect(toldTo('p0')).toContain('ReplicasLowered');
  });

  test('nor are they raised again for a pod that is created again', async () => {
    const [first] = burst(1, big);
    await start([scaled('p')], first);
    rig.replicas.set('p', 0);
    await pass(10);
    rig.remove(first);
    rig.put(...burst(1, big, 'again'));
    await pass(30);
    expect([replicas(), toldTo('again0').at(-1)]).toEqual([{ p: 0 }, 'ReplicasLowered']);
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

describe("what a pool's Nodes say", () => {
  const ARCH = 'kubernetes.io/arch';
  const pools = [scaled('heavy', { weight: 1 }), scaled('light')];
  const labelled = (key, value) => ({ metadata: { labels: { [key]: value } } });
  const sized = (allocatable) => ({ status: { allocatable } });

  test.each([
    [
      'an architecture',
      labelled(ARCH, 'amd64'),
      labelled(ARCH, 'arm64'),
      { nodeSelector: { [ARCH]: 'arm64' } },
    ],
    ['a zone that one lacks', {}, labelled(ZONE, 'b'), { nodeSelector: { [ZONE]: 'b' } }],
    ['a label of their own', {}, labelled('disk', 'ssd'), { nodeSelector: { disk: 'ssd' } }],
    ['a taint', tainted('dedicated'), {}, {}],
    ['memory', sized({ memory: '4Gi' }), {}, requesting({ memory: '8Gi' })],
    ['less CPU than the settings claim', sized({ cpu: 2 }), {}, big],
    ['a device', {}, sized({ [GPU]: 1 }), requesting({ [GPU]: 1 })],
  ])('%s decides which pool grows', async (_name, heavy, light, spec) => {
    const nodes = [nodeOf('h', { pool: 'heavy' }, heavy), nodeOf('l', { pool: 'light' }, light)];
    await takeOver(pools, ...nodes, resident('h'), resident('l'), ...burst(1, spec));
    expect(replicas()).toEqual({ heavy: 1, light: 2 });
  });

  test('a taint on a Node that came for the pod may be a start-up taint, so no other pool grows', async () => {
    await start(pools, ...burst(1, big));
    rig.put(nodeOf('h', { pool: 'heavy' }, merged(LATER, tainted('installing'))));
    await pass(120);
    expect(replicas()).toEqual({ heavy: 1 });
  });

  test('if that taint stays, the pool buys no second node for the pod', async () => {
    await start([scaled('p', { joinTimeoutSeconds: 30 })], ...burst(1, big));
    rig.put(nodeOf('n', { pool: 'p' }, merged(LATER, tainted('dedicated'))));
    await pass(400);
    expect(replicas()).toEqual({ p: 1 });
    expect(toldTo('p0')).toEqual(expect.arrayContaining(['NodesTimedOut', 'NodesDidNotHelp']));
  });

  test.each([
    ['Gt', '900', '950', 2],
    ['Gt', '950', '950', 1],
    ['Lt', '1000', '950', 2],
    ['Lt', '950', '950', 1],
    ['Gt', '-1', '0', 2],
    ['Gt', '900', '0950', 1],
    ['Gt', '900', 'high', 1],
    ['Gt', '9007199254740992', '9007199254740993', 2],
    ['Gt', '0', '9223372036854775808', 1],
  ])('a toleration %s %s against a taint of %s', async (operator, value, level, expected) => {
    const pods = burst(1, { tolerations: [{ key: 'sla', operator, value }] });
    await takeOver(
      [scaled('p')],
      nodeOf('n', { pool: 'p' }, tainted('sla', level)),
      resident('n'),
      ...pods,
    );
    expect(replicas()).toEqual({ p: expected });
  });
});

describe('to a new leader', () => {
  const ready = (status, lastTransitionTime = DB.creationTimestamp) => ({
    status: { conditions: [{ type: 'Ready', status, lastTransitionTime }] },
  });

  test.each([
    ['is cordoned', { spec: { unschedulable: true } }, []],
    ['is about to be removed', tainted('ToBeDeletedByClusterAutoscaler'), []],
    ['is short of disk', tainted('node.kubernetes.io/disk-pressure'), []],
    ['has stopped reporting', ready('Unknown'), []],
    ['was Ready for a while', ready('False', '2025-06-01T12:05:00Z'), []],
    ['is not Ready, and holds a pod', ready('False'), [resident('n')]],
  ])('a Node that %s is not on its way', async (_name, state, pods) => {
    await takeOver([scaled('p')], nodeOf('n', { pool: 'p' }, state), ...pods, ...burst(1, big));
    expect(replicas()).toEqual({ p: 2 });
  });

  test.each([
    ["a DaemonSet's pod", resident('n', {}, { ownerReferences: [{ kind: 'DaemonSet' }] })],
    ['a pod that tolerates everything', resident('n', { tolerations: [{ operator: 'Exists' }] })],
  ])('a Node that has never been Ready is on its way, even with %s', async (_name, early) => {
    await takeOver(
      [scaled('p')],
      nodeOf('n', { pool: 'p' }, ready('False')),
      early,
      ...burst(1, big),
    );
    expect([replicas(), toldTo('p0')]).toEqual([{ p: 1 }, ['PoolSelected', 'NodesOnTheirWay']]);
  });

  test('a draining Node that is no longer among the replicas neither blocks the pool nor doubles a purchase', async () => {
    const leaving = nodeOf('old', { pool: 'p' }, { spec: { unschedulable: true } });
    await takeOver(
      [scaled('p')],
      leaving,
      nodeOf('n', { pool: 'p' }),
      resident('n'),
      ...burst(1, big),
    );
    await pass(30);
    rig.remove(leaving);
    await pass(30);
    expect(replicas()).toEqual({ p: 2 });
  });

  test('nor does one that is being deleted, and was never cordoned', async () => {
    const leaving = nodeOf(
      'old',
      { pool: 'p' },
      { metadata: { deletionTimestamp: DB.creationTimestamp } },
    );
    await takeOver(
      [scaled('p')],
      leaving,
      nodeOf('n', { pool: 'p' }),
      resident('n'),
      ...burst(1, big),
    );
    expect(replicas()).toEqual({ p: 2 });
  });

  test('a Node that came for a pod and stands empty shows that another would not help', async () => {
    await takeOver([scaled('p')], nodeOf('n', { pool: 'p' }, LATER), ...burst(1, big));
    expect([replicas(), toldTo('p0')]).toEqual([{ p: 1 }, ['PoolSelected', 'NodesDidNotHelp']]);
    rig.put(resident('n', big, DB));
    await pass(5);
    expect(replicas()).toEqual({ p: 2 });
  });
});

describe('a pod that the scheduler keeps off a new node', () => {
  const small = requesting({ cpu: '100m' });
  const arrival = nodeOf('n', { pool: 'p' }, LATER);
  const again = stuckPod('again', big, { creationTimestamp: '2025-06-01T12:30:00Z' });

  test('gets no second one, though other pods use it, fill it, or the pod is created again', async () => {
    const [first] = burst(1, big);
    await start([scaled('p')], first);
    rig.put(arrival, resident('n', small));
    await pass(30);
    rig.remove(first);
    await pass(30);
    rig.put(again, resident('n', requesting({ cpu: 7 })));
    await pass(60);
    expect([replicas(), toldTo('p0').at(-1), toldTo('again').at(-1)]).toEqual([
      { p: 1 },
      'NodesDidNotHelp',
      'NodesDidNotHelp',
    ]);
    rig.put(
      stuckPod('different', requesting({ cpu: 3 }), { creationTimestamp: '2025-06-01T12:30:00Z' }),
    );
    await pass(5);
    expect(replicas()).toEqual({ p: 2 });
  });

  test('gets no second one if it is created again while the first is on its way', async () => {
    const [first] = burst(1, big);
    await start([scaled('p')], first);
    rig.remove(first);
    rig.put(again, arrival, resident('n', small));
    await pass(60);
    expect(replicas()).toEqual({ p: 1 });
  });

  test('gets no third one because the first took another replica', async () => {
    await start([scaled('p')], ...burst(1, big));
    rig.put(arrival, resident('n', big, DB));
    await pass(30);
    rig.put(
      nodeOf('m', { pool: 'p' }, { metadata: { creationTimestamp: '2025-06-01T12:01:00Z' } }),
      resident('m', small),
    );
    await pass(60);
    expect([replicas(), toldTo('p0').at(-1)]).toEqual([{ p: 2 }, 'NodesDidNotHelp']);
  });

  const port = { containers: [{ name: 'app', ports: [{ hostPort: 80 }] }] };
  test.each([
    ['filled it', big, requesting({ cpu: 5 })],
    ['took its host port', port, port],
  ])('gets another if a pod came first and %s', async (_name, spec, other) => {
    await start([scaled('p')], ...burst(1, spec));
    rig.put(arrival, resident('n', other));
    await pass(30);
    expect(replicas()).toEqual({ p: 2 });
  });
});

describe('the pods that every node starts with', () => {
  const ports = (port, more = {}) => ({ containers: [{ name: 'app', ports: [port] }], ...more });
  const avoiding = (app, more = {}) => {
    const term = { topologyKey: HOST, labelSelector: { matchLabels: { app } }, ...more };
    return {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
    };
  };
  const agent = (spec = {}, where = 'shop') =>
    workload('DaemonSet', where, 'agent', { spec: { template: { spec } } });
  const mirror = (spec) =>
    pod(
      'proxy-n',
      { nodeName: 'n', ...spec },
      { annotations: { 'kubernetes.io/config.mirror': 'x' } },
    );
  const web = ports({ hostPort: 80 });

  test.each([
    ['the same host port', agent(web), web, 1],
    [
      "that port on the host's network",
      agent(ports({ containerPort: 80 }, { hostNetwork: true })),
      web,
      1,
    ],
    ['that port in UDP', agent(ports({ hostPort: 80, protocol: 'UDP' })), web, 2],
    [
      'that port on another address',
      agent(ports({ hostPort: 80, hostIP: '10.0.0.1' })),
      ports({ hostPort: 80, hostIP: '127.0.0.1' }),
      2,
    ],
    ['that port on other nodes', agent({ ...web, nodeSelector: { pool: 'q' } }), web, 2],
    ['a label that the pod avoids', agent(), avoiding('agent'), 1],
    ['that label in another namespace', agent({}, 'lab'), avoiding('agent'), 2],
    [
      'that label in a namespace that it names',
      agent({}, 'lab'),
      avoiding('agent', { namespaces: ['lab'] }),
      1,
    ],
    ['anti-affinity to the pod', agent(avoiding('db', { namespaceSelector: {} }), 'lab'), {}, 1],
    ["a static pod's requests", mirror(requesting({ cpu: 5 })), big, 1],
    ["a static pod's port", mirror(web), web, 1],
  ])('with %s', async (_name, daemon, spec, expected) => {
    await takeOver(
      [scaled('p')],
      nodeOf('n', { pool: 'p' }),
      resident('n'),
      daemon,
      ...burst(1, spec),
    );
    expect(replicas()).toEqual({ p: expected });
  });
});

describe('among untidy Nodes', () => {
  const cordoned = { spec: { unschedulable: true } };
  const dead = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
  const halfJoined = merged(dead, tainted('node.cloudprovider.kubernetes.io/uninitialized'));
  const zoned = { metadata: { labels: { [ZONE]: 'a' } } };
  const inZone = { nodeSelector: { [ZONE]: 'a' } };
  const sized = (cpu, memory = '32Gi', more = {}) => ({
    status: { allocatable: { cpu, memory, ...more } },
  });
  const older = (state) =>
    merged(state, { metadata: { creationTimestamp: '2025-01-01T00:00:00Z' } });
  const gpus = (count) => sized(8, '32Gi', { [GPU]: count });

  test.each([
    ['a half-joined one lacks the zone', [zoned, halfJoined], inZone, 1],
    ['a dead one lacks the zone', [zoned, dead], inZone, 1],
    ['a cordoned one lacks the zone', [zoned, cordoned], inZone, 1],
    ['all are out of service, and one lacks the zone', [merged(zoned, cordoned), dead], inZone, 1],
    ['the only one is cordoned for maintenance', [merged(cordoned, tainted('maintenance'))], {}, 1],
    [
      "the only one is cordoned, with the pool's taint",
      [merged(cordoned, tainted('dedicated'))],
      {},
      0,
    ],
    ["a cordoned one lacks the pool's taint", [tainted('dedicated'), cordoned], {}, 0],
    [
      'a cordoned one is larger',
      [older(sized(4)), merged(sized(16), cordoned)],
      requesting({ cpu: 10 }),
      0,
    ],
    ['an older one is larger', [older(sized(16)), sized(4)], requesting({ cpu: 10 }), 0],
    ['the newest is larger', [sized(16), older(sized(4))], requesting({ cpu: 10 }), 1],
    [
      'one has the CPU and one the memory',
      [sized(16, '8Gi'), sized(4, '64Gi')],
      requesting({ cpu: 12, memory: '40Gi' }),
      0,
    ],
    [
      'one holds a pod and has lost its GPU',
      [gpus(0), older(gpus(1))],
      requesting({ [GPU]: 1 }),
      1,
    ],
    [
      'one holds a pod and awaits its GPU plugin',
      [{}, older(gpus(1))],
      requesting({ [GPU]: 1 }),
      0,
    ],
  ])('%s', async (_name, states, spec, bought) => {
    clock = new FakeClock();
    rig = new SelectionRig(clock, [scaled('p', { nodeSize: {} })]);
    rig.replicas.set('p', states.length);
    rig.put(
      ...states.flatMap((state, index) => [
        nodeOf(`n${index}`, { pool: 'p' }, state),
        resident(`n${index}`),
      ]),
      ...burst(1, spec),
    );
    await pass(25);
    expect(replicas()).toEqual({ p: states.length + bought });
  });

  test("a taint that a cordoned Node's own DaemonSet does not tolerate was added later", async () => {
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'agent', controller: true },
    ];
    await takeOver(
      [scaled('p')],
      nodeOf('n', { pool: 'p' }, merged(cordoned, tainted('ticket-1234'))),
      workload('DaemonSet', 'shop', 'agent'),
      resident('n', {}, { ownerReferences }),
      ...burst(1, big),
    );
    expect(replicas()).toEqual({ p: 2 });
  });
});

test.each([
  ['the target', 'machines', {}, undefined],
  ['the target in another version', 'machines', { apiVersion: 'example.com/v2' }, undefined],
  ['another kind', 'machines', { kind: 'Other' }, 1],
  ['a namesake in another namespace', 'shop', {}, 1],
])('a HorizontalPodAutoscaler of %s', async (_name, where, reference, expected) => {
  const { scaleTarget } = scaled('p');
  const autoscaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { namespace: where, name: 'h' },
    spec: { scaleTargetRef: { ...scaleTarget, ...reference } },
  };
  await start(
    [scaled('p', { scaleTarget: { ...scaleTarget, namespace: 'machines' } })],
    autoscaler,
    ...burst(1, big),
  );
  expect(rig.replicas.get('p')).toBe(expected);
  rig.remove(autoscaler);
  await pass(15);
  expect([replicas(), failures()]).toEqual([{ p: 1 }, []]);
});

describe('a refused annotation', () => {
  const refuse = async (error, ...pods) => {
    await start([scaled('p')]);
    rig.beforePatch = () => Promise.reject(error);
    rig.put(...pods);
    await pass(30);
  };

  test.each([
    new ApiError(422, 'too long'),
    new ApiError(413, 'too large'),
    new ApiError(400, 'a webhook denied it'),
    new ForbiddenError('a policy denied it'),
  ])('is a warning on the pod, which still gets its node: %s', async (error) => {
    await refuse(error, ...burst(1, big));
    expect([replicas(), failures()]).toEqual([{ p: 1 }, []]);
    expect(toldTo('p0')).toContain('PodNotAnnotated');
    rig.beforePatch = () => {};
    await pass(21);
    expect(rig.poolOf('p0')).toBe('p');
  });

  test.each([
    [new ForbiddenError('no right', 'no right', true), ['shop']],
    [new ForbiddenError('denied everywhere'), ['shop', 'lab']],
  ])("is the controller's failure: %s", async (error, namespaces) => {
    await refuse(error, ...namespaces.map((each) => stuckPod(each, big, { namespace: each })));
    expect(failures()).toContain(`annotating pods: ${error.message}`);
  });
});

test('a pool whose nodes all come up cordoned stops at three', async () => {
  await start([scaled('p')], ...burst(1, big));
  for (const name of ['a', 'b', 'c']) {
    rig.put(nodeOf(name, { pool: 'p' }, { ...LATER, spec: { unschedulable: true } }));
    await pass(20);
  }
  expect([replicas(), toldTo('p0').at(-1)]).toEqual([{ p: 3 }, 'NodesDidNotHelp']);
});

test.each([
  ['is being deleted', { metadata: { deletionTimestamp: DB.creationTimestamp } }],
  ['has failed', { status: { phase: 'Failed' } }],
])('no node is bought for a pod that %s', async (_name, state) => {
  await start([scaled('p')], merged(burst(1, big)[0], state));
  expect([replicas(), said()]).toEqual([{}, []]);
});

describe("a running pod's anti-affinity", () => {
  const pools = ['a', 'b'].map((zone, index) => scaled(zone, { weight: 1 - index }));
  const nodes = ['a', 'b'].map((zone) => nodeOf(`in-${zone}`, { pool: zone, [ZONE]: zone }));
  const guard = (own, more) => {
    const term = { topologyKey: ZONE, labelSelector: { matchLabels: DB.labels }, ...more };
    const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [term] };
    return resident('in-a', { affinity: { podAntiAffinity } }, { namespace: own });
  };

  test.each([
    ['in the same namespace', guard('shop'), 'b'],
    ['in another', guard('lab'), 'a'],
    ['that lists the namespace', guard('lab', { namespaces: ['shop'] }), 'b'],
    ['for all namespaces', guard('lab', { namespaceSelector: {} }), 'b'],
    [
      'that selects the namespace',
      guard('lab', { namespaceSelector: { matchLabels: { tier: 'web' } } }),
      'b',
    ],
    [
      'that selects others',
      guard('shop', { namespaceSelector: { matchLabels: { tier: 'db' } } }),
      'a',
    ],
    ['against other pods', guard('shop', { labelSelector: { matchLabels: { app: 'web' } } }), 'a'],
    ['by hostname', guard('shop', { topologyKey: HOST }), 'a'],
  ])('%s', async (_name, running, grown) => {
    await takeOver(pools, namespace('shop', { tier: 'web' }), ...nodes, running, ...burst(1, big));
    expect(replicas()).toEqual({ a: 1, b: 1, [grown]: 2 });
  });

  test('ends with that pod', async () => {
    await takeOver([pools[0]], nodes[0], guard('shop'), ...burst(1, big));
    expect(rig.events.at(-1).message).toContain(`a running pod's anti-affinity needs ${ZONE}`);
    rig.remove(guard('shop'));
    await pass(25);
    expect(replicas()).toEqual({ a: 2 });
  });
});

describe('a scale target', () => {
  const annotated = (key, value = '') => ({
    metadata: { annotations: { [`cluster.x-k8s.io/${key}`]: value } },
  });
  const ownedBy = (kind, controller) => ({
    metadata: { ownerReferences: [{ kind, name: 'o', controller }] },
  });
  const topology = (fields) => ({
    metadata: {
      labels: { 'topology.cluster.x-k8s.io/owned': '' },
      managedFields: fields && [{ manager: 'capi-topology', fieldsV1: { 'f:spec': fields } }],
    },
  });
  const paused = (status) => ({ conditions: [{ type: 'Paused', status }] });

  test.each([
    ['replicas-managed-by', annotated('replicas-managed-by', 'external-autoscaler')],
    ['replicas-managed-by', annotated('replicas-managed-by')],
    ['cluster-autoscaler', annotated('cluster-api-autoscaler-node-group-min-size', '1')],
    ['is paused', annotated('paused')],
    ['is paused', { spec: { paused: true } }],
    ['is paused', { status: paused('True') }],
    ['is paused', { status: { v1beta2: paused('True') } }],
    ['its owner, MachineDeployment o', ownedBy('MachineDeployment')],
    ['its owner, NodePool o', ownedBy('NodePool', true)],
    ['spec.topology', topology({ 'f:replicas': {} })],
    ['spec.topology', topology()],
    ['does not exist', null],
  ])('is left alone, and its pods are told: %s', async (words, target) => {
    await start([scaled('p', { weight: 1 }), scaled('q')]);
    rig.targets.set('p', target);
    await pass(11);
    expect(failures()).toEqual([expect.stringMatching(`^pool p: .*${words}`)]);
    rig.put(...burst(1, big));
    await pass(4);
    expect(toldTo('p0')).toEqual(['ScaleTargetUnusable', 'PoolSelected', 'NodesRequested']);
    rig.targets.delete('p');
    await pass(11);
    expect([replicas(), failures()]).toEqual([{ q: 1 }, []]);
  });

  test.each([
    ['says that no autoscaler manages it', annotated('replicas-managed-by', 'false')],
    ['belongs to a Cluster', ownedBy('Cluster')],
    ['is of a topology that leaves the replicas open', topology({ 'f:template': {} })],
    ['is not paused', { spec: { paused: false }, status: paused('False') }],
  ])('is scaled if it %s', async (_name, target) => {
    await start([scaled('p')]);
    rig.targets.set('p', target);
    rig.put(...burst(1, big));
    await pass(4);
    expect(replicas()).toEqual({ p: 1 });
  });

  test.each([403, 500])(
    'whose writes get a %i is a failure with no pod waiting, until it is mended',
    async (status) => {
      await start([scaled('p')]);
      rig.beforeScale = () => {
        throw new ApiError(status, 'no');
      };
      await pass(21);
      expect(failures()).toEqual(['pool p: The pool cannot grow: Group p cannot be scaled: no']);
      rig.beforeScale = () => {};
      await pass(21);
      expect([replicas(), failures()]).toEqual([{}, []]);
    },
  );
});

test('every pod of a burst is told what became of it', async () => {
  await start([scaled('p', { maxNodes: 30 })], ...burst(31, big));
  expect([toldTo('p29'), toldTo('p30'), failures()]).toEqual([
    ['PoolSelected', 'NodesRequested'],
    ['PoolSelected', 'PoolAtMaxNodes'],
    [],
  ]);
});

test('a replica that never joins is a failure, and after a backoff the pool asks for another', async () => {
  await start([scaled('p', { joinTimeoutSeconds: 30 })], ...burst(1, big));
  await pass(300);
  expect([replicas(), failures()]).toEqual([
    { p: 1 },
    [expect.stringContaining('waited over 30 s for 1 nodes')],
  ]);
  expect(toldTo('p0')).toContain('NodesTimedOut');
  await pass(45);
  expect(replicas()).toEqual({ p: 2 });
});

import { engineOver } from '../../../support/engine.js';
import { merged, node, workload } from '../../../support/objects.js';
import {
  claim,
  disk,
  expression,
  HOST,
  mounting,
  nodeAffinity,
  nodePool,
  pod,
  requesting,
  stuckPod,
  volume,
  ZONE,
  zones,
} from '../../../support/selection-objects.js';
import { spreadOver, storageClass } from '../../../support/storage.js';

const GPU = 'nvidia.com/gpu';
const DB = { labels: { app: 'db' } };

async function explain(object, state, settings = {}) {
  const engine = engineOver(state, { selection: { enabled: true, ...settings } });
  const verdicts = await engine.explainControllers(
    object.kind ? object : stuckPod('web', object, DB),
  );
  const { message, reason } = verdicts.find(({ feature }) => feature === 'selection');
  return { message, choice: /^Would select \w+ ([\w-]+)/.exec(message)?.[1] ?? reason.code };
}
const choice = async (...args) => (await explain(...args)).choice;
const labelled = (name, labels, more = {}) => node(name, merged({ metadata: { labels } }, more));
const limited = (name, limits, resources = {}, weight = 1) =>
  nodePool(name, [], { spec: { limits, weight }, status: { resources } });

describe('limits', () => {
  test("a device's limit turns away only the pods that request it", async () => {
    for (const pool of [limited('cpu', { [GPU]: 0 }), limited('cpu', { [GPU]: 4 }, { [GPU]: 4 })]) {
      expect(await choice(requesting({ cpu: 1 }), [pool])).toBe('cpu');
      expect(await choice(requesting({ [GPU]: 1 }), [pool])).toBe('no-pool-fits');
    }
  });

  test('a pool gives way when less is left than the pod requests', async () => {
    const pools = [limited('heavy', { cpu: 100 }, { cpu: 96 }), nodePool('fallback')];
    expect(await choice(requesting({ cpu: 4 }), pools)).toBe('heavy');
    expect(await choice(requesting({ cpu: 16 }), pools)).toBe('fallback');
  });

  test('a device needs a pool that is known to have it', async () => {
    const [training, unknown] = [requesting({ [GPU]: 1 }), limited('unknown', {}, {}, 50)];
    expect(await choice(training, [unknown])).toBe('pool-not-judged');
    expect(await choice(training, [unknown, limited('gpu', { [GPU]: 8 })])).toBe('gpu');
    expect(await choice(training, [unknown, limited('gpu', {}, { [GPU]: 2 })])).toBe('gpu');
  });
});

describe('a hard spread constraint', () => {
  const pools = ['a', 'b'].map((zone) => ({ name: zone, labels: { [ZONE]: zone } }));
  const nodes = ['a', 'b'].map((zone) => labelled(zone, { [ZONE]: zone }));
  const running = (metadata = {}, more = {}) =>
    merged(pod('running', { nodeName: 'a' }, merged(DB, metadata)), more);

  test.each([
    ['a pod in zone a', running(), 'b'],
    ['one in another namespace', running({ namespace: 'other' }), 'a'],
    ['one that is being deleted', running({ deletionTimestamp: '2025-01-01T00:00:00Z' }), 'a'],
    ['one that has finished', running({}, { status: { phase: 'Succeeded' } }), 'a'],
  ])('with %s', async (_name, other, expected) => {
    expect(await choice(spreadOver(ZONE), [...nodes, other], { pools })).toBe(expected);
  });

  test("counts only the pod's own revision with matchLabelKeys", async () => {
    const spec = spreadOver(ZONE, { matchLabelKeys: ['hash'] });
    const next = stuckPod('web', spec, merged(DB, { labels: { hash: '2' } }));
    expect(await choice(next, [...nodes, running({ labels: { hash: '1' } })], { pools })).toBe('a');
  });
});

describe("a provider's labels", () => {
  const of = (group, kind) =>
    nodePool('p', [], { node: { nodeClassRef: { group, kind, name: 'n' } } });
  const [auto, aws] = [
    of('eks.amazonaws.com', 'NodeClass'),
    of('karpenter.k8s.aws', 'EC2NodeClass'),
  ];
  const azure = of('karpenter.azure.com', 'AKSNodeClass');

  test.each([
    ['eks.amazonaws.com/instance-family', auto, aws],
    ['karpenter.k8s.aws/capacity-reservation-id', aws, auto],
    ['kubernetes.azure.com/scalesetpriority', azure, aws],
    ['karpenter.azure.com/sku-family', azure, auto],
    ['karpenter.k8s.gcp/instance-family', of('karpenter.k8s.gcp', 'GCENodeClass'), aws],
  ])('%s follows from nodeClassRef', async (key, its, other) => {
    expect(await choice({ nodeSelector: { [key]: 'x' } }, [its])).toBe('p');
    expect(await choice({ nodeSelector: { [key]: 'x' } }, [other])).toBe('no-pool-fits');
  });

  test('a class that needs EKS Auto Mode gets its pool', async () => {
    const matchLabelExpressions = [{ key: 'eks.amazonaws.com/compute-type', values: ['auto'] }];
    const storage = [
      claim('data', { storageClassName: 'auto' }),
      storageClass('auto', [], { allowedTopologies: [{ matchLabelExpressions }] }),
    ];
    expect(await choice(mounting('data'), [...storage, auto])).toBe('p');
    expect(await choice(mounting('data'), [...storage, aws])).toBe('no-pool-fits');
  });

  test.each([
    ['example.org/rack', 'p'],
    ['example.org/', 'p'],
    ['example.org/ra*', 'p'],
    ['example.org/ra', 'no-pool-fits'],
  ])('wellKnownLabels %s', async (pattern, expected) => {
    const spec = { nodeSelector: { 'example.org/rack': '1' } };
    expect(await choice(spec, [aws], { wellKnownLabels: [pattern] })).toBe(expected);
  });
});

describe("the scheduler's volume rules", () => {
  const unbound = (parts = {}) => [
    merged(claim('data', { storageClassName: 'zonal' }), parts),
    storageClass('zonal', ['a']),
  ];
  const selected = { metadata: { annotations: { 'volume.kubernetes.io/selected-node': 'n' } } };
  const exclusive = disk('data', [zones('a')]).map((each) =>
    merged(each, { spec: { accessModes: ['ReadWriteOncePod'] } }),
  );
  const user = pod('user', { nodeName: 'n', ...mounting('data') });

  test.each([
    ['tied to node n, which is gone', unbound(selected)],
    ['being provisioned for node n', [...unbound(selected), node('n')]],
    ['needs a volume made by hand', unbound({ spec: { selector: { matchLabels: { a: 'b' } } } })],
    ['ReadWriteOncePod, and another pod uses it', [...exclusive, user]],
  ])('not judged: %s', async (words, state) => {
    expect(await explain(mounting('data'), [...state, nodePool('p')])).toEqual({
      choice: 'pool-not-judged',
      message: expect.stringContaining(words),
    });
  });

  test('what only a CSI driver knows is named', async () => {
    expect(await choice(mounting('data'), [...exclusive, nodePool('p')])).toBe('p');
    const { message } = await explain(mounting('data'), [...unbound(), nodePool('p')]);
    expect(message).toMatch(/^Would select.*storage capacity; volume attachment limits/);
  });

  test("an Available volume may lie outside its class's topology", async () => {
    const state = [...unbound(), nodePool('p', [zones('b')])];
    const spare = volume('spare', [[zones('b')]], { storageClassName: 'zonal' });
    expect(await choice(mounting('data'), state)).toBe('no-pool-fits');
    expect(await choice(mounting('data'), [...state, spare])).toBe('pool-not-judged');
  });

  test("an ephemeral volume's claim that belongs to another pod", async () => {
    const volumes = [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: {} } } }];
    const { message } = await explain({ volumes }, [claim('web-tmp', {}), nodePool('p')]);
    expect(message).toContain('claim web-tmp was not made for this pod');
  });
});

test('a pod that is tied to one existing node is passed over', async () => {
  const owner = { apiVersion: 'apps.kruise.io/v1alpha1', kind: 'DaemonSet', name: 'd', uid: 'u' };
  const byName = nodeAffinity([[]]);
  Object.values(byName.nodeAffinity)[0].nodeSelectorTerms[0].matchFields = [
    expression('metadata.name', 'In', 'n'),
  ];
  const state = [node('n'), nodePool('p'), ...disk('local', [expression(HOST, 'In', 'n')])];
  for (const object of [
    stuckPod('web', {}, { ownerReferences: [owner] }),
    { affinity: byName },
    { nodeSelector: { [HOST]: 'n' } },
    mounting('local'),
  ])
    expect(await choice(object, state)).toBe('not-provisionable');
  expect(await choice({ nodeSelector: { [HOST]: 'gone' } }, state)).toBe('no-pool-fits');
});

test('a NodePool manifest is taken as ready, and a stored one with no status is not', async () => {
  const manifest = { ...nodePool('p'), status: undefined };
  expect((await explain({}, [manifest])).message).toMatch(/^Would select.*is taken as ready/);
  expect(await choice({}, [merged(manifest, { metadata: { uid: 'u' } })])).toBe('no-pool-fits');
});

describe.each(['eks.amazonaws.com/nodegroup', 'cloud.google.com/gke-nodepool'])(
  'groups by %s',
  (key) => {
    const settings = { nodeGroupLabels: [key] };
    const gpuTaint = { key: GPU, effect: 'NoSchedule' };
    const daemon = (name, spec) =>
      workload('DaemonSet', 'system', name, { spec: { template: { spec } } });
    const state = [
      labelled('g1', { [key]: 'general', [ZONE]: 'a', debug: 'on', 'lvm.example/node': 'g1' }),
      labelled(
        'g2',
        { [key]: 'general', [ZONE]: 'b', 'lvm.example/node': 'g2' },
        { spec: { taints: [{ key: 'odd', effect: 'NoSchedule' }] } },
      ),
      labelled(
        'm1',
        { [key]: 'ml', [ZONE]: 'a' },
        {
          spec: { taints: [gpuTaint], unschedulable: true },
          status: { allocatable: { [GPU]: 2 } },
        },
      ),
      daemon('logs', requesting({ cpu: 1 })),
      daemon('debugger', { ...requesting({ cpu: 4 }), nodeSelector: { debug: 'on' } }),
    ];
    const tolerant = { tolerations: [{ key: GPU, operator: 'Exists' }] };

    test.each([
      ['a zone of one node', { nodeSelector: { [ZONE]: 'b' } }, 'general'],
      ['a zone of none', { nodeSelector: { [ZONE]: 'c' } }, 'no-pool-fits'],
      ['a label of one node', { nodeSelector: { debug: 'on' } }, 'no-pool-fits'],
      ["one node's local storage", { nodeSelector: { 'lvm.example/node': 'g1' } }, 'no-pool-fits'],
      ['all that the DaemonSets leave', requesting({ cpu: 7 }), 'general'],
      ['more than that', requesting({ cpu: 8 }), 'no-pool-fits'],
      ['a node that no DaemonSet tolerates', { ...requesting({ cpu: 8 }), ...tolerant }, 'ml'],
      ['a GPU', { ...requesting({ [GPU]: 2 }), ...tolerant }, 'ml'],
    ])('a pod that needs %s', async (_name, spec, expected) => {
      expect(await choice(spec, state, settings)).toBe(expected);
    });

    test('a configured pool keeps its nodes, and so its limits', async () => {
      const pools = [{ name: 'mine', labels: { [key]: 'general' }, limits: { nodes: 2 } }];
      expect(await choice({}, state, { ...settings, pools })).toBe('no-pool-fits');
    });
  },
);

import { describe, expect, test } from '@jest/globals';
import { explainControllers } from '../../../../src/explain/controllers.js';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import { selectionExplainer } from '../../../../src/features/selection/explain.js';
import { selectionSchema } from '../../../../src/features/selection/settings.js';
import type { JsonObject } from '../../../../src/kube/json.js';
import { LOAD_AWARE_MARKER } from '../../../../src/features/load-aware-term.js';
import {
  claim,
  disk,
  expression,
  HOST,
  mounting,
  nodeAffinity,
  nodePool,
  pod,
  provisioner,
  requesting,
  stuckPod,
  volume,
  ZONE,
  zones,
} from '../../../support/selection-objects.js';

const ARCH = 'kubernetes.io/arch';

/** `world` holds cluster objects and, where an entry has no kind, configured pools. */
async function explainPod(object: JsonObject, world: readonly JsonObject[]) {
  const settings = selectionSchema.parse({ pools: world.filter((entry) => !entry.kind) });
  const explainers = new Map([['selection', selectionExplainer(settings, new Set())]]);
  return (await explainControllers(explainers, object, new Snapshot(world)))[0]!;
}

const explain = (spec: JsonObject, ...world: JsonObject[]) =>
  explainPod(stuckPod('web', spec), world);
const message = async (spec: JsonObject, ...world: JsonObject[]) =>
  (await explain(spec, ...world)).message;
/** The selected pool's name, or else the reason's code. */
async function choice(spec: JsonObject, ...world: JsonObject[]): Promise<string> {
  const verdict = await explain(spec, ...world);
  return /^Would select \w+ ([\w-]+)/.exec(verdict.message)?.[1] ?? verdict.reason.code;
}
const zonal = (name: string, ...offered: string[]) => ({ name, requirements: [zones(...offered)] });
const requiring = (...terms: JsonObject[][]) => ({ affinity: nodeAffinity(terms) });
const preferring = (...wishes: [number, JsonObject][]) => ({ affinity: nodeAffinity([], wishes) });

describe('the order of pools', () => {
  test('the heaviest wins, whatever its kind', async () => {
    const pools = [{ name: 'a', weight: 5 }, nodePool('b'), provisioner('c', { weight: 6 })];
    expect(await choice({}, ...pools)).toBe('c');
  });

  test('a tie goes to the last NodePool, and to the first Provisioner or configured pool', async () => {
    expect(await choice({}, nodePool('a'), nodePool('c'), nodePool('b'))).toBe('c');
    expect(await choice({}, provisioner('b'), provisioner('a'), provisioner('c'))).toBe('a');
    expect(await choice({}, { name: 'b' }, { name: 'a' }, { name: 'c' })).toBe('a');
  });

  test('a tie between kinds goes to the configured pool, then the NodePool', async () => {
    expect(await choice({}, provisioner('a'), nodePool('b'), { name: 'c' })).toBe('c');
    expect(await choice({}, provisioner('a'), nodePool('b'))).toBe('b');
  });

  const deleted = { name: 'x', deletionTimestamp: '2025-01-01T00:00:00Z' };
  test.each<[string, JsonObject]>([
    [
      'is not Ready',
      nodePool('x', [], { status: { conditions: [{ type: 'Ready', status: 'False' }] } }),
    ],
    ['is being deleted', { ...nodePool('x'), metadata: deleted }],
    ['is static', nodePool('x', [], { spec: { replicas: 0 } })],
    [
      'is at its limit of cpu 8',
      nodePool('x', [], { spec: { limits: { cpu: 8 } }, status: { resources: { cpu: '8000m' } } }),
    ],
    [
      'is at its limit of nodes 2',
      nodePool('x', [], { spec: { limits: { nodes: '2' } }, status: { nodes: 3 } }),
    ],
    [
      'is at its limit of memory 1Gi',
      provisioner(
        'x',
        { limits: { resources: { memory: '1Gi' } } },
        { resources: { memory: '2G' } },
      ),
    ],
    ['is at its limit of cpu 0', { name: 'x', limits: { cpu: 0 } }],
    [
      'is invalid: on size, Gt takes one non-negative integer',
      nodePool('x', [expression('size', 'Gt', 'big')]),
    ],
    [`is invalid: on ${ZONE}, In needs at least one value`, zonal('x')],
    ['is invalid: "a b" is not a label key', provisioner('x', { labels: { 'a b': 'c' } })],
    ['is invalid: on a, "b c" is not a label value', provisioner('x', { labels: { a: 'b c' } })],
    [`is invalid: ${HOST} belongs to one node`, { name: 'x', labels: { [HOST]: 'n1' } }],
    [
      'is invalid: taint a:Never is malformed',
      provisioner('x', { taints: [{ key: 'a', effect: 'Never' }] }),
    ],
    [
      'is invalid: its cpu limit is not a quantity',
      provisioner('x', { limits: { resources: { cpu: 'lots' } } }),
    ],
    [
      `is invalid: its labels and requirements on ${ZONE} are unsatisfiable`,
      { ...zonal('x', 'a'), labels: { [ZONE]: 'b' } },
    ],
    ['is invalid: it allows fewer values', nodePool('x', [{ ...zones('a'), minValues: 2 }])],
  ])('a pool that %s gives way', async (why, pool) => {
    expect(await message({}, pool)).toContain(`x ${why}`);
    expect(await choice({}, pool, provisioner('z'))).toBe('z');
  });

  test("a configured pool's usage is that of the Nodes which match it", async () => {
    const pool = { name: 'x', labels: { group: 'x' }, limits: { cpu: 8 } };
    const node = (name: string, group: string) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { group } },
      status: { allocatable: { cpu: '4' } },
    });
    expect(await choice({}, pool, node('1', 'x'), node('2', 'y'))).toBe('x');
    expect(await choice({}, pool, node('1', 'x'), node('2', 'x'))).toBe('no-pool-fits');
  });
});

describe('size', () => {
  const small = { name: 'small', weight: 2, nodeSize: { cpu: 2, memory: '4Gi' } };
  const large = { name: 'large', nodeSize: { cpu: 16, memory: '64Gi', 'example.com/gpu': 1 } };

  test('a pool whose nodes are too small gives way', async () => {
    expect(await choice(requesting({ cpu: '2', memory: '4Gi' }), small, large)).toBe('small');
    expect(await choice(requesting({ cpu: '2001m' }), small, large)).toBe('large');
    expect(await message(requesting({ memory: '5Gi' }), small)).toBe(
      'No pool would fit: pool small has nodes with memory 4Gi, but the pod requests 5Gi.',
    );
  });

  test('a device that nodeSize does not list is not there', async () => {
    expect(await choice(requesting({ 'example.com/gpu': 1 }), small, large)).toBe('large');
  });

  test('what is not known is said not to have been judged', async () => {
    expect(await message(requesting({ cpu: 900 }), nodePool('x'))).toContain('Not judged: size (');
    expect(await message(requesting({ 'ephemeral-storage': '1Ti' }), small)).toContain(
      'Not judged: size in ephemeral-storage',
    );
    expect(await message(requesting({ cpu: 1 }), small)).toBe(
      'Would select pool small. Nothing would be relaxed.',
    );
  });
});

describe('matching', () => {
  const taints = [{ key: 'team', value: 'ml', effect: 'NoSchedule' }];

  test('taints must be tolerated, and startup taints need not be', async () => {
    const tainted = nodePool('x', [], { node: { taints } });
    expect(await message({}, tainted)).toContain('x has the untolerated taint team=ml:NoSchedule');
    expect(await choice({ tolerations: taints }, tainted)).toBe('x');
    expect(await choice({}, nodePool('x', [], { node: { startupTaints: taints } }))).toBe('x');
  });

  test.each<[string, JsonObject, boolean]>([
    ['a value that it offers', expression('cores', 'In', '8'), true],
    ['a value outside its range', expression('cores', 'In', '4'), false],
    ['a range that overlaps', expression('cores', 'Lt', '6'), true],
    ['a range that does not', expression('cores', 'Lt', '5'), false],
    ['a well-known label that it leaves open', expression(ARCH, 'In', 'arm64'), true],
    [
      "a provider's label that it leaves open",
      expression('karpenter.k8s.aws/instance-cpu', 'Gt', '4'),
      true,
    ],
    ['an unknown label', expression('team', 'Exists'), false],
    ['the absence of an unknown label', expression('team', 'DoesNotExist'), true],
    ['anything but one value of an unknown label', expression('team', 'NotIn', 'ml'), true],
    [
      'its zone by the beta label',
      expression('failure-domain.beta.kubernetes.io/zone', 'In', 'a'),
      true,
    ],
    [
      'another zone by the beta label',
      expression('failure-domain.beta.kubernetes.io/zone', 'In', 'b'),
      false,
    ],
    ['its name', expression('karpenter.sh/nodepool', 'In', 'x'), true],
    ['no NodePool', expression('karpenter.sh/nodepool', 'DoesNotExist'), false],
    ['its node class', expression('example.com/nodeclass', 'In', 'standard'), true],
    ['an existing host', expression(HOST, 'In', 'n1'), false],
    ['any host but one', expression(HOST, 'NotIn', 'n1'), true],
  ])('a pod that requires %s', async (_name, required, fits) => {
    const pool = nodePool('x', [zones('a'), expression('cores', 'Gt', '4')]);
    expect(await choice(requiring([required]), pool)).toBe(fits ? 'x' : 'no-pool-fits');
  });

  test('a pod that names its node by matchFields is passed over', async () => {
    const nodeSelectorTerms = [{ matchFields: [expression('metadata.name', 'In', 'n1')] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    };
    expect(await message({ affinity }, { name: 'x' })).toContain('tied to node n1 by name');
  });

  test('every required term is tried, the first one first', async () => {
    const spec = requiring([zones('z')], [zones('b')], [zones('a')]);
    expect(await choice(spec, zonal('a', 'a'), zonal('b', 'b'))).toBe('b');
  });

  test('minValues holds for the values that the pod leaves', async () => {
    const pool = nodePool('x', [{ ...zones('a', 'b', 'c'), minValues: 2 }]);
    expect(await choice(requiring([zones('a', 'b')]), pool)).toBe('x');
    expect(await message(requiring([zones('a')]), pool)).toContain('has minValues 2');
  });

  test('a contradiction is blamed on the pod, even where a pool lacks the label', async () => {
    const spec = { nodeSelector: { team: 'a' }, ...requiring([expression('team', 'In', 'b')]) };
    expect(await explain(spec, { name: 'x' })).toMatchObject({
      reason: { code: 'pod-unsatisfiable' },
      message: expect.stringContaining(
        'nodeSelector needs team=a and required node affinity needs team=b',
      ),
    });
  });

  test('an empty term matches no node', async () => {
    expect(await choice(requiring([]), { name: 'x' })).toBe('pod-unsatisfiable');
    expect(await choice(requiring([], [zones('b')]), zonal('a', 'a'), zonal('b', 'b'))).toBe('b');
  });

  test('each pool gets its reason, and a long list still fits in an Event', async () => {
    const spec = { nodeSelector: { [ZONE]: 'z' } };
    expect(await message(spec, zonal('a', 'a'), zonal('b', 'a'), { name: 'c', taints })).toBe(
      `No pool would fit: each of pool a, pool b offers ${ZONE}=a, but nodeSelector needs ${ZONE}=z; ` +
        'pool c has the untolerated taint team=ml:NoSchedule.',
    );
    const many = await explain(
      spec,
      ...Array.from({ length: 100 }, (_, n) => zonal(`p${n}`, `z${n}`)),
    );
    expect(many.message.length).toBeLessThan(1024);
    expect(many.message).toMatch(/For \d+ more, run berth explain\.$/);
    expect(many.steps.filter(({ text }) => text.includes(' offers '))).toHaveLength(100);
  });

  const several = <T>(length: number, make: (name: string) => T) =>
    Array.from({ length }, (_, n) => make(`n${n}`));
  test.each<[string, JsonObject]>([
    ['terms', requiring(...several(2000, (name) => [zones(name)]))],
    ['values', requiring([zones(...several(6000, String))])],
    ['preferences', preferring(...several(100, (name): [number, JsonObject] => [1, zones(name)]))],
    ['tolerations', { tolerations: several(6000, (key) => ({ key })) }],
  ])('a pod with enough %s to hold up the others is not judged', async (_name, spec) => {
    expect(await choice(spec, { name: 'x' })).toBe('pool-not-judged');
  });

  test('having no pools at all is said plainly', async () => {
    expect(await message({})).toContain('there is no NodePool');
  });
});

describe('what depends on other pods', () => {
  const required = (field: string, topologyKey: string) => ({
    affinity: { [field]: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey }] } },
  });

  test.each([
    ['podAffinity', HOST],
    ['podAntiAffinity', ZONE],
  ])('required %s by %s selects no pool', async (field, key) => {
    expect(await explain(required(field, key), { name: 'x' })).toMatchObject({
      reason: { code: 'pool-not-judged' },
      message: expect.stringMatching(
        /cannot be judged without placing pods.*Apart from that, pool x fits/,
      ),
    });
  });

  test('a new node meets anti-affinity by host, and needs the label that spread counts by', async () => {
    const topologySpreadConstraints = [{ topologyKey: 'rack', whenUnsatisfiable: 'DoNotSchedule' }];
    const spec = { ...required('podAntiAffinity', HOST), topologySpreadConstraints };
    expect(await message(spec, { name: 'a' }, { name: 'b', labels: { rack: '1' } })).toMatch(
      /^Would select pool b\./,
    );
  });
});

describe('volumes', () => {
  test("a disk narrows a pool to the disk's zone, and rules out a pool without it", async () => {
    const data = disk('data', [zones('b')]);
    expect(await message(mounting('data'), zonal('x', 'a', 'b', 'c'), ...data)).toContain(
      `Would select pool x, with ${ZONE}=b.`,
    );
    expect(await message(mounting('data'), zonal('x', 'a'), ...data)).toContain(
      `pool x offers ${ZONE}=a, but claim data needs ${ZONE}=b`,
    );
  });

  test('a disk that several zones can use is usable from each', async () => {
    const key = 'topology.disk.csi.azure.com/zone';
    const data = disk('data', ...['a', 'b', 'c'].map((zone) => [expression(key, 'In', zone)]));
    const spec = { ...mounting('data'), nodeSelector: { [key]: 'b' } };
    expect(await choice(spec, zonal('a', 'a'), zonal('b', 'b'), ...data)).toBe('b');
  });

  test("moving on to a later term keeps the disk's zone", async () => {
    const spec = {
      ...mounting('data'),
      ...requiring([expression('no', 'Exists')], [expression(ARCH, 'Exists')]),
    };
    expect(
      await choice(spec, zonal('a', 'a'), zonal('c', 'c'), ...disk('data', [zones('c')])),
    ).toBe('c');
  });

  test('many disks with several zones each do not multiply', async () => {
    const names = Array.from({ length: 20 }, (_, n) => `d${n}`);
    const disks = names.flatMap((name) => disk(name, [zones('a')], [zones('b')], [zones('c')]));
    expect(await choice(mounting(...names), zonal('c', 'c'), ...disks)).toBe('c');
  });

  test('combinations beyond the bound are refused, not cut short', async () => {
    const names = Array.from({ length: 20 }, (_, n) => `d${n}`);
    const disks = names.flatMap((name) =>
      disk(name, [expression(name, 'NotIn', 'a')], [expression(name, 'NotIn', 'b')]),
    );
    expect(await message(mounting(...names), { name: 'x' }, ...disks)).toContain(
      'too many combinations',
    );
  });

  test('disks in two zones are unsatisfiable', async () => {
    const disks = [...disk('one', [zones('a')]), ...disk('two', [zones('b')])];
    expect(await message(mounting('one', 'two'), { name: 'x' }, ...disks)).toContain(
      `unsatisfiable: claim one needs ${ZONE}=a and claim two needs ${ZONE}=b`,
    );
  });

  test('no new node can have the local disk of an existing one', async () => {
    const local = volume('data', [[expression(HOST, 'In', 'n1')]], { local: { path: '/data' } });
    expect(
      await message(mounting('data'), { name: 'x' }, claim('data', { volumeName: 'data' }), local),
    ).toContain(`claim data needs ${HOST}=n1`);
  });

  test("a claim that waits for its pod follows its class's topology", async () => {
    const storageClass = {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'zonal' },
      volumeBindingMode: 'WaitForFirstConsumer',
      allowedTopologies: [
        { matchLabelExpressions: [{ key: 'topology.ebs.csi.aws.com/zone', values: ['b'] }] },
      ],
    };
    const data = claim('data', { storageClassName: 'zonal' });
    expect(
      await choice(mounting('data'), zonal('a', 'a'), zonal('b', 'b'), storageClass, data),
    ).toBe('b');
  });

  test('a class that provisions nothing leaves its volume unjudged', async () => {
    const storageClass = {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'local' },
      provisioner: 'kubernetes.io/no-provisioner',
      volumeBindingMode: 'WaitForFirstConsumer',
    };
    const data = claim('data', { storageClassName: 'local' });
    expect(await message(mounting('data'), { name: 'x' }, storageClass, data)).toContain(
      'claim data needs a volume made by hand',
    );
  });

  test('a missing claim is named, and no pool is guessed', async () => {
    expect(await explain(mounting('data'), { name: 'x' })).toMatchObject({
      reason: { code: 'pool-not-judged' },
      message: expect.stringContaining('claim data does not exist'),
    });
  });
});

describe('relaxation', () => {
  const pools = [zonal('a', 'a'), zonal('b', 'b')];

  test('a preference outranks the order of pools', async () => {
    expect(await message(preferring([1, zones('b')]), ...pools)).toMatch(
      /^Would select pool b\. Nothing would be relaxed/,
    );
  });

  test('a lighter preference is a fallback for the heaviest', async () => {
    expect(await choice(preferring([10, zones('a')], [90, zones('b')]), ...pools)).toBe('b');
    expect(await message(preferring([10, zones('b')], [90, zones('z')]), ...pools)).toContain(
      `Would select pool b. Would relax: preferred node affinity (weight 90) for ${ZONE}=z.`,
    );
  });

  test('a lighter preference is kept where a pool meets both, and named where none does', async () => {
    const spec = preferring([90, zones('a')], [10, expression('fast', 'Exists')]);
    expect(await choice(spec, zonal('a', 'a'), { ...zonal('b', 'a'), labels: { fast: '' } })).toBe(
      'b',
    );
    expect(await message(spec, ...pools)).toContain(
      'Would relax: preferred node affinity (weight 10) for any fast label.',
    );
  });

  test('a required term is still there after a preference that conflicts with it has gone', async () => {
    const affinity = nodeAffinity([[zones('a')], [zones('z')]], [[1, zones('b')]]);
    expect(await choice({ affinity }, ...pools)).toBe('a');
  });

  test("preferences go in Karpenter's order, and no more of them than needed", async () => {
    const preferred = (...weights: number[]) => ({
      preferredDuringSchedulingIgnoredDuringExecution: weights.map((weight) => ({
        weight,
        podAffinityTerm: { topologyKey: HOST },
      })),
    });
    const spec = {
      affinity: {
        ...nodeAffinity([], [[3, zones('z')]]),
        podAffinity: preferred(1, 2),
        podAntiAffinity: preferred(9),
      },
      topologySpreadConstraints: [ZONE, ARCH, HOST].map((topologyKey) => ({
        topologyKey,
        whenUnsatisfiable: 'ScheduleAnyway',
      })),
    };
    const order = [
      `preferred pod affinity by ${HOST} (weight 2)`,
      `preferred pod affinity by ${HOST} (weight 1)`,
      `preferred pod anti-affinity by ${HOST} (weight 9)`,
      `preferred node affinity (weight 3) for ${ZONE}=z`,
      `preferred spread by ${ZONE}`,
      `preferred spread by ${HOST}`,
      `preferred spread by ${ARCH}`,
      'the avoidance of taint spot:PreferNoSchedule',
    ];
    const tainted = { ...zonal('a', 'a'), taints: [{ key: 'spot', effect: 'PreferNoSchedule' }] };
    expect(await message(spec, tainted)).toContain(`Would relax: ${order.join('; ')}.`);
    expect(await message(spec, tainted, zonal('b', 'b'))).toContain(
      `Would select pool b. Would relax: ${order.slice(0, 4).join('; ')}. Not judged:`,
    );
  });

  test("load-aware placement's term is not the user's preference", async () => {
    const preference = { matchExpressions: [LOAD_AWARE_MARKER, zones('z')] };
    const affinity = {
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }],
      },
    };
    expect(await message({ affinity }, ...pools)).toContain('Nothing would be relaxed');
  });
});

describe('the trace', () => {
  test('shows every pool at every level, for a manifest that has not been applied', async () => {
    const manifest = pod('web', { ...mounting('data'), ...preferring([5, zones('z')]) });
    const { steps } = await explainPod(manifest, [
      zonal('a', 'a'),
      zonal('b', 'b'),
      ...disk('data', [zones('b')]),
    ]);
    expect(steps.map(({ text }) => text.replaceAll(ZONE, 'zone')).slice(4)).toEqual([
      'the pod could use a new node',
      'the scheduler has not marked the pod unschedulable; what follows is for when it does',
      'claim data is bound',
      "some node could meet the pod's hard constraints",
      'pool a offers zone=a, but claim data needs zone=b',
      'pool b meets them',
      'a pool meets the hard constraints',
      'pool b offers zone=b, but claim data needs zone=b and preferred node affinity (weight 5) needs zone=z',
      'relaxing preferred node affinity (weight 5) for zone=z',
      'pool b is the first that fits',
      'the answer depends on no unsettled claim, unknown device or other pod',
    ]);
  });

  const owned = (apiVersion: string, kind: string) =>
    stuckPod('web', {}, { ownerReferences: [{ apiVersion, kind }] });
  test.each([
    ['already on node n1', stuckPod('web', { nodeName: 'n1' })],
    ['making room', { ...pod('web'), status: { nominatedNodeName: 'n1' } }],
    ['belongs to a DaemonSet', owned('apps/v1', 'DaemonSet')],
    ['belongs to a Node', owned('v1', 'Node')],
  ])('ends early with "%s"', async (text, object) => {
    expect(await explainPod(object, [{ name: 'x' }])).toMatchObject({
      reason: { code: 'not-provisionable' },
      message: expect.stringContaining(text),
    });
  });
});

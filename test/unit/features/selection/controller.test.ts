import { afterEach, describe, expect, test } from '@jest/globals';
import type { JsonObject } from '../../../../src/kube/json.js';
import { FakeClock } from '../../../support/fake-clock.js';
import { node } from '../../../support/objects.js';
import { SelectionRig } from '../../../support/selection-controller.js';
import {
  disk,
  mounting,
  nodeAffinity,
  nodePool,
  pod,
  requesting,
  stuckPod,
  ZONE,
  zones,
} from '../../../support/selection-objects.js';

const MINUTE = 60_000;
let clock: FakeClock;
let rig: SelectionRig;

/** Also lets the queues drain. */
const pass = (milliseconds = 0): Promise<void> => clock.advance(milliseconds);

async function put(...objects: JsonObject[]): Promise<void> {
  rig.put(...objects);
  await pass();
}

async function start(pools: JsonObject[], ...objects: JsonObject[]): Promise<void> {
  clock = new FakeClock();
  rig = new SelectionRig(clock, pools);
  await put(...objects);
}

const said = () => rig.events.map(({ reason }) => reason);
const decisions = () => rig.metric('berth_reconciles_total{queue="selection",result="success"}');

afterEach(() => rig.stop());

describe('a relaxed pod', () => {
  const preferred = (cpu: number) =>
    nodePool('preferred', [zones('a')], {
      spec: { limits: { cpu: 8 } },
      status: { resources: { cpu } },
    });
  const data = disk('data', [zones('a', 'b')]);

  /** The pod gives up zone a at 0:30, and the pool there has room again at once. */
  async function relaxThenFree(): Promise<void> {
    await start([{ name: 'fallback', labels: { [ZONE]: 'b' } }], preferred(8), ...data);
    await pass(MINUTE / 2);
    await put(
      stuckPod('web', { ...mounting('data'), affinity: nodeAffinity([], [[1, zones('a')]]) }),
    );
    await put(preferred(4));
    expect(rig.poolOf('web')).toBe('fallback');
  }

  test('gets its preferences back at the first sweep after five minutes', async () => {
    await relaxThenFree();
    await pass(5 * MINUTE - 1);
    expect(rig.poolOf('web')).toBe('fallback');
    await pass(MINUTE / 2 + 1);
    expect(rig.poolOf('web')).toBe('preferred');
  });

  test('does not follow a pool that hovers at its limit, nor is its time extended by that', async () => {
    await relaxThenFree();
    for (let minute = 0; minute < 4; minute++) {
      await pass(MINUTE);
      await put(preferred(8));
      await put(preferred(4));
    }
    expect([rig.patches, said()]).toEqual([['web'], ['PoolSelected']]);
    await pass(1.5 * MINUTE);
    expect(rig.poolOf('web')).toBe('preferred');
  });

  test('falls back on its second choice when its first fills up, and stays there', async () => {
    const pools = [
      { name: 'heavy', weight: 50, labels: { [ZONE]: 'c' } },
      { name: 'second', labels: { [ZONE]: 'b' } },
    ];
    const affinity = nodeAffinity(
      [],
      [
        [100, zones('a')],
        [50, zones('b')],
      ],
    );
    await start(pools, preferred(4), stuckPod('web', { affinity }));
    expect(rig.poolOf('web')).toBe('preferred');
    await put(preferred(8));
    expect(rig.poolOf('web')).toBe('second');
    await put(preferred(4));
    expect(rig.poolOf('web')).toBe('second');
  });

  test('starts again as soon as a pool changes', async () => {
    await relaxThenFree();
    await put(nodePool('unrelated', [zones('c')]));
    expect(rig.poolOf('web')).toBe('preferred');
  });

  test('starts again as soon as its own volume changes', async () => {
    await relaxThenFree();
    await put(...disk('other', [zones('a')]));
    expect(rig.poolOf('web')).toBe('fallback');
    await put(...disk('data', [zones('a', 'b', 'c')]));
    expect(rig.poolOf('web')).toBe('preferred');
  });

  test('does not hand its relaxation to a namesake', async () => {
    await relaxThenFree();
    await put(
      stuckPod('web', { affinity: nodeAffinity([], [[1, zones('a')]]) }, { uid: 'second' }),
    );
    expect(rig.poolOf('web')).toBe('preferred');
  });
});

test('the newest Event always agrees with the annotation', async () => {
  await start([], nodePool('x'), stuckPod('web'));
  rig.remove(nodePool('x'));
  await pass();
  expect(rig.poolOf('web')).toBeUndefined();
  await put(nodePool('x'));
  expect([rig.poolOf('web'), said()]).toEqual([
    'x',
    ['PoolSelected', 'NoPoolFits', 'PoolSelected'],
  ]);
});

test('an Event is refreshed under the same name before it expires', async () => {
  await start([], stuckPod('web'));
  await pass(39 * MINUTE);
  expect(said()).toEqual(['NoPoolFits']);
  await pass(2 * MINUTE);
  expect(rig.events[1]?.metadata).toEqual(rig.events[0]?.metadata);
});

test('a pod that the scheduler has not given up on, or that is excluded, is left alone', async () => {
  const annotations = { 'berth.dev/node-pool': 'theirs' };
  await start(
    [{ name: 'x' }],
    pod('new'),
    stuckPod('labelled', {}, { labels: { 'berth.dev/exclude': 'true' } }),
    stuckPod('system', {}, { namespace: 'kube-system', annotations }),
    stuckPod('daemon', {}, { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet' }] }),
  );
  expect([rig.patches, said()]).toEqual([[], []]);
});

test('an annotation is put right when it is edited, and removed when the pod is nominated', async () => {
  await start([{ name: 'x' }], stuckPod('web'));
  const edited = stuckPod('web', {}, { annotations: { 'berth.dev/node-pool': 'y' } });
  await put(edited);
  expect(rig.poolOf('web')).toBe('x');
  await put({ ...edited, status: { ...(edited.status as JsonObject), nominatedNodeName: 'n1' } });
  expect(rig.poolOf('web')).toBeUndefined();
});

test('a write that hangs or fails holds up no other pod, and the failed one is retried', async () => {
  await start([{ name: 'x' }]);
  let release = (): void => {};
  rig.beforePatch = (name) => {
    if (name === 'refused') throw new Error('denied');
    return name === 'slow' ? new Promise((resolve) => (release = resolve)) : undefined;
  };
  await put(stuckPod('slow'), stuckPod('refused'), stuckPod('web'));
  expect(rig.patches).toEqual(['web']);
  expect(rig.health.failures).toMatchObject([{ task: 'annotating pods', cause: 'denied' }]);
  rig.beforePatch = () => {};
  release();
  await pass(1000);
  expect(rig.patches).toEqual(['web', 'slow', 'refused']);
  expect(rig.health.failures).toEqual([]);
});

test('usage within limits and claims of other pods wake nobody', async () => {
  const pool = (cpu: number) =>
    nodePool('x', [], { spec: { limits: { cpu: 8 } }, status: { resources: { cpu } } });
  await start([], pool(1), stuckPod('web'));
  const before = await decisions();
  await put(pool(2), ...disk('other', [zones('a')]));
  expect([before, await decisions()]).toEqual([1, 1]);
});

test('a configured pool fills and empties with its Nodes', async () => {
  const member = (name: string) => node(name, { metadata: { labels: { group: 'a' } } });
  await start(
    [{ name: 'a', labels: { group: 'a' }, limits: { nodes: 2 } }, { name: 'b' }],
    member('1'),
    node('stranger'),
    stuckPod('web'),
  );
  expect(rig.poolOf('web')).toBe('a');
  await put(member('2'));
  await pass(1000);
  expect(rig.poolOf('web')).toBe('b');
  rig.remove(member('1'));
  await pass(1000);
  expect(rig.poolOf('web')).toBe('a');
});

test('gauges follow the pods, and go when leadership does', async () => {
  const gauges = () =>
    Promise.all(
      ['pods', 'cpu_cores', 'memory_bytes'].map((name) =>
        rig.metric(`berth_selection_pending_${name}{pool="x",kind="pool"}`),
      ),
    );
  const size = requesting({ cpu: '750m', memory: '1Ki' });
  await start(
    [{ name: 'x' }],
    stuckPod('a', size),
    stuckPod('b', size),
    stuckPod('c', { nodeSelector: { no: 'pe' } }),
  );
  expect(await gauges()).toEqual([2, 1.5, 2048]);
  expect(await rig.metric('berth_selection_unplaced_pods{reason="no-pool-fits"}')).toBe(1);
  rig.remove(stuckPod('a'));
  await put(stuckPod('b', { nodeName: 'n1' }));
  expect(await gauges()).toEqual([0, 0, 0]);
  await rig.stop();
  expect(await gauges()).toEqual([undefined, undefined, undefined]);
  expect(clock.pendingTimers).toBe(0);
});

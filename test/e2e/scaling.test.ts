import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { ref } from '../support/kube-api.js';
import {
  machineDeployment,
  machineDeploymentCrd,
  Machines,
  targetOf,
} from '../support/machines.js';
import { merged } from '../support/objects.js';
import { nodeAffinity, expression, pod, requesting, ZONE } from '../support/selection-objects.js';
import {
  canHold,
  Dice,
  guardedZonesOf,
  machineOf,
  nodeObject,
  podObject,
  residentObject,
  scenario,
  settingsOf,
  targetMetadataOf,
} from '../support/selection-scenario.js';
import { spreadOver } from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const PATIENT = { timeoutMs: 150_000, intervalMs: 200 };
const AUTOSCALED = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size';

/** Each case has its own pools, by the label `case`, so that they can all run at once. */
const pool = (name, more = {}) => ({
  name,
  labels: { case: name.split('-')[0], pool: name, [ZONE]: name.split('-')[1] ?? 'a' },
  nodeSize: { cpu: '4' },
  maxNodes: 12,
  scaleTarget: targetOf(name),
  ...more,
});
const pools = [
  pool('plain'),
  ...['a', 'b', 'c'].map((zone) => pool(`spread-${zone}`)),
  pool('late-a', { weight: 9, joinTimeoutSeconds: 10 }),
  pool('late-b'),
  pool('faulty-missing', { weight: 9 }),
  pool('faulty-managed', { weight: 8 }),
  pool('faulty-forbidden', { weight: 7 }),
  pool('faulty-sound'),
  pool('failover'),
];

/** The opening states of some of the simulation's scenarios. */
const samples = [1, 2, 3, 4].map((seed) => scenario(`sample${seed}`, new Dice(seed)));
const samplePools = samples.flatMap((sample) => sample.pools);

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('the hand-over to a scale target', ['helm', 'kube-scheduler'], () => {
  let plane, deployment, machines;

  const burst = (name, count, spec = {}) =>
    inParallel(Array(count).keys(), 4, (index) => {
      const own = { ...requesting({ cpu: '1' }), nodeSelector: { case: name }, ...spec };
      return plane.api.create(pod(`${name}-${index}`, own, { labels: { app: name } }));
    });
  const allScheduled = (name) =>
    until(
      `the ${name} pods are scheduled`,
      async () => {
        const pods = await plane.api.list('v1', 'Pod', 'shop', { labelSelector: `app=${name}` });
        return pods.every(({ spec }) => spec.nodeName);
      },
      PATIENT,
    );
  const eventOn = (name, reason) =>
    until(
      `${name} has the Event ${reason}`,
      async () =>
        (await plane.api.eventsFor(machineDeployment(name))).find(
          (event) => event.reason === reason,
        ),
      PATIENT,
    );

  async function addSamplePool(each) {
    const metadata = targetMetadataOf(each);
    await plane.api.create(machineDeployment(each.name, each.first ? 1 : 0, { metadata }));
    if (!each.first) return;
    const name = `${each.name}-first`;
    await plane.addNode(name, nodeObject(name, each, each.first));
    if (each.first === 'serving') await plane.api.create(residentObject(each, name));
  }

  async function addSamplePod(each) {
    const finalizers = ['example.com/hold'];
    const created = await plane.api.create(merged(podObject(each), { metadata: { finalizers } }));
    if (!each.isDeleted) return;
    await until(
      'it is unschedulable',
      async () => (await plane.api.get(created)).status.conditions,
    );
    await plane.api.remove(created);
  }

  beforeAll(async () => {
    plane = await ControlPlane.start({ scheduler: true });
    for (const name of ['shop', 'machines']) await plane.addNamespace(name);
    await plane.addCrd(machineDeploymentCrd());
    const sampleMachines = samplePools.map((each) => ({
      ...machineOf(each),
      existing: each.first ? 1 : 0,
    }));
    machines = await Machines.start(plane, [...pools, ...sampleMachines], 4000);
    await inParallel(samplePools, 4, addSamplePool);
    await inParallel(
      samples.flatMap((sample) => sample.pods),
      4,
      addSamplePod,
    );
    for (const { name } of pools.filter((each) => each.name !== 'faulty-missing')) {
      const annotations = name === 'faulty-managed' ? { [AUTOSCALED]: '5' } : {};
      await plane.api.create(
        machineDeployment(name, Number(name.startsWith('spread')), { metadata: { annotations } }),
      );
    }
    const all = [...pools, ...samplePools.map(settingsOf)];
    const config = {
      selection: { enabled: true, pools: all },
      leaderElection: { leaseSeconds: 8 },
    };
    deployment = await deployBerth(plane, { config, start: false });
    const role = await plane.api.get(
      ref('rbac.authorization.k8s.io/v1', 'Role', 'berth-controllers', 'machines'),
    );
    expect(role.rules.flatMap((rule) => rule.resourceNames)).toHaveLength(2 * all.length);
    const rules = role.rules.filter(
      ({ resourceNames, verbs }) =>
        resourceNames[0] !== 'faulty-forbidden' || !verbs.includes('patch'),
    );
    await plane.api.replace({ ...role, rules });
    await deployment.start();
  });
  afterAll(() => plane?.stop());

  test('bursts end all scheduled, on the nodes that they need, past pools that cannot help', async () => {
    machines.held.add('late-a');
    const spread = spreadOver(ZONE, { labelSelector: { matchLabels: { app: 'spread' } } });
    const preferA = { affinity: nodeAffinity([], [[50, expression(ZONE, 'In', 'a')]]) };
    await Promise.all([
      burst('plain', 30),
      burst('spread', 48, spread),
      burst('late', 8, preferA),
      burst('faulty', 4),
    ]);
    for (const name of ['plain', 'spread', 'late', 'faulty']) await allScheduled(name);
    await eventOn('plain', 'NodesJoined');
    expect(Object.fromEntries(machines.asked)).toMatchObject({
      plain: 8,
      'spread-a': 4,
      'spread-b': 4,
      'spread-c': 4,
      'late-a': 2,
      'late-b': 2,
      'faulty-managed': 0,
      'faulty-forbidden': 0,
      'faulty-sound': 1,
    });
  }, 240_000);

  test.each(samples.map((sample) => [sample.pools[0].scenario, sample]))(
    'in %s, the pods that a pool can hold are scheduled, and no pool buys more nodes than it has pods',
    async (name, sample) => {
      const guarded = guardedZonesOf(sample.pools);
      const podsFor = (each) =>
        sample.pods.filter((one) => !each.isForeign && canHold(each, one, guarded));
      const bought = (each) => machines.asked.get(each.name) - (each.first ? 1 : 0);
      const holdable = sample.pools.flatMap(podsFor);
      expect(holdable).not.toEqual([]);
      await eventually(async () => {
        const pods = await plane.api.list('v1', 'Pod', 'shop', { labelSelector: `app=${name}` });
        const nodeOf = new Map(pods.map(({ metadata, spec }) => [metadata.name, spec.nodeName]));
        for (const one of sample.pods)
          expect([one, !!nodeOf.get(one.name)]).toEqual([one, holdable.includes(one)]);
      }, PATIENT);
      // Not the pods that it got: the scheduler may put a pod on another pool's new node.
      for (const each of sample.pools)
        expect(bought(each)).toBeLessThanOrEqual(podsFor(each).length);
    },
    240_000,
  );

  test.each([
    ['plain', 'NodesRequested', /Raised MachineDeployment machines\/plain from 0 to \d+ replicas/],
    ['late-a', 'NodesTimedOut', /waited over 10 s for 2 nodes/],
    ['faulty-missing', 'ScaleTargetUnusable', /does not exist/],
    ['faulty-managed', 'ScaleTargetUnusable', /managed by cluster-autoscaler/],
    ['faulty-forbidden', 'ScaleTargetUnusable', /forbidden/],
  ])('%s has the Event %s', async (name, reason, message) => {
    await eventOn(name, reason);
    const events = await plane.api.eventsFor(machineDeployment(name));
    expect(events.map((event) => event.message).join('\n')).toMatch(message);
    const blocked = await deployment.berth.metric('berth_selection_scaling_blocked', {
      pool: name,
    });
    expect(blocked).toBe(Number(name !== 'plain'));
  });

  test('a pod is told of each pool that could not grow for it, and of the one that did', async () => {
    const events = await plane.api.eventsFor(pod('faulty-0'));
    expect(events.map(({ reason, message }) => `${reason} ${message}`)).toEqual(
      expect.arrayContaining(
        [
          /^ScaleTargetUnusable .*does not exist/,
          /^ScaleTargetUnusable .*cluster-autoscaler/,
          /^ScaleTargetUnusable .*forbidden/,
          /^NodesRequested .*faulty-sound/,
        ].map((text) => expect.stringMatching(text)),
      ),
    );
  });

  test("the caches for spread leave no series that is named after a tenant's namespace", async () => {
    const { text } = await deployment.berth.probe('/metrics');
    expect(text.match(/(?<=^berth_watch_lists_total\{source=")scheduled-pods[^"]*/gm)).toEqual([
      'scheduled-pods',
    ]);
  });

  test('the pods of the pool that gave way are told which preference was relaxed', async () => {
    const events = await plane.api.eventsFor(pod('late-0'));
    expect(events.map(({ message }) => message).join('\n')).toMatch(
      /Selected pool late-b\. Relaxed: preferred node affinity/,
    );
  });

  test('killing the leader while nodes are on their way adds no node', async () => {
    machines.held.add('failover');
    await burst('failover', 12);
    await until('the nodes are asked for', () => machines.asked.get('failover') === 3, PATIENT);
    await deployment.berth.kill();
    const next = await deployment.start();
    const plans = () => next.metric('berth_reconciles_total', { queue: 'selection-plan' });
    const needed = () => next.metric('berth_selection_needed_nodes', { pool: 'failover' });
    await until(
      'the new leader has seen the same need',
      async () => (await needed()) === 3,
      PATIENT,
    );
    const before = await plans();
    await until('it has planned again', async () => (await plans()) > before, PATIENT);
    machines.held.delete('failover');
    machines.resume();
    await allScheduled('failover');
    await eventOn('failover', 'NodesJoined');
    expect(machines.asked.get('failover')).toBe(3);
  }, 240_000);
});

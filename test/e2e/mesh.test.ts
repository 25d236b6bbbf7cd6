import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { ref } from '../support/kube-api.js';
import { installKubeSliceChart } from '../support/kubeslice-chart.js';
import { INJECT } from '../support/mesh-objects.js';
import { Mesh } from '../support/mesh.js';
import { merged, pod, slice, workload } from '../support/objects.js';
import { succeed } from '../support/processes.js';
import { ReadyPods } from '../support/ready-pods.js';
import { CONFIGURATION, Release } from '../support/release.js';
import { ROOT } from '../support/scratch.js';
import { describeLive, tool } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const SLICE = 'kubeslice.io/slice';
const NETWORKS = 'networkservicemesh.io';
const OWN_NETWORK = 'kernel://billing/nsm1';
const KUBESLICE = merged(CONFIGURATION, {
  metadata: { name: 'kubeslice-mutating-webhook-configuration' },
});
const [RETIRE, RESTORE] = readFileSync(join(ROOT, 'docs/guides/migrating.md'), 'utf8').match(
  /kubectl patch [^`]*/g,
);

const withOwnNetwork = (namespace) =>
  workload('Deployment', namespace, 'web', {
    spec: { template: { metadata: { annotations: { [NETWORKS]: OWN_NETWORK } } } },
  });
const saying = (status, text) => ({ status, message: expect.stringMatching(text) });

/**
 * The chart as Helm installs it, with the gauge on. The groups run in order, and the migration leaves
 * Berth in charge for the rest. The mesh, KubeSlice and the kubelet are stand-ins.
 */
describeLive('the chain to a slice', ['linux', 'helm', 'kube-controller-manager'], () => {
  let plane, api, mesh, kubeSlice, release;

  const berth = (...args) => runBerth([...args, '--kubeconfig', plane.kubeconfig]);
  async function json(...args) {
    const { status, stdout, stderr } = await berth(...args, '-o', 'json');
    if (stdout === '') throw new Error(`berth ${args.join(' ')}: ${stderr}`);
    return { exit: status, ...JSON.parse(stdout) };
  }
  async function check() {
    const { exit, checks } = await json('check');
    const troubles = checks.filter(({ status }) => ['failed', 'warning'].includes(status));
    return { exit, troubles, ...Object.fromEntries(checks.map((each) => [each.name, each])) };
  }
  const label = (name, labels) => api.patch(ref('v1', 'Namespace', name), { metadata: { labels } });
  const podsOf = (namespace) => api.list('v1', 'Pod', namespace);
  const untilRunning = (namespace) =>
    until(`the pod of ${namespace} runs`, async () =>
      (await podsOf(namespace)).find(({ status }) => status.phase === 'Running'),
    );

  /** A namespace with a kubelet, and no slice yet. */
  async function addNamespace(name, labels) {
    await plane.addNamespace(name, labels);
    await ReadyPods.start(plane, name);
  }

  /** A slice with one namespace of the same name, and one connected pod. */
  async function onboard(name, object = workload('Deployment', name, 'web')) {
    await addNamespace(name);
    await mesh.setSlice(name, [name]);
    await untilInjecting(name);
    await api.apply(object);
    return (await mesh.untilConnected(name, 1))[0];
  }

  /** The API server's own cache of namespaces lags a little. */
  const untilInjecting = (namespace) =>
    until(`pods in ${namespace} get a sidecar`, async () => {
      const { spec } = await api.create(pod(namespace, 'trial'), { dryRun: true });
      return spec.initContainers;
    });

  async function replacePod(namespace) {
    await untilInjecting(namespace);
    for (const each of await podsOf(namespace)) await api.remove(each);
    await mesh.untilConnected(namespace, 1);
  }

  /** What `status` and `explain` say of the only pod of a namespace. */
  async function views(namespace) {
    const [{ metadata }] = await podsOf(namespace);
    const { exit, namespaces } = await json('status', '-n', namespace);
    const explained = await json('explain', `pod/${metadata.name}`, '-n', namespace);
    const report = explained.objects[0].features.find(({ feature }) => feature === 'slice');
    const problems = namespaces.flatMap((row) => row.problems);
    return {
      exit,
      states: namespaces.flatMap(({ counts }) => Object.keys(counts)),
      reasons: problems.map(({ reason }) => reason),
      explained: [report.slice, report.state],
      unexplained: problems.filter(
        ({ message }) => !JSON.stringify(explained).includes(JSON.stringify(message)),
      ),
    };
  }
  const expectViews = async (namespace, state, reason, on = namespace) =>
    expect(await views(namespace)).toEqual({
      exit: reason ? 1 : 0,
      states: [state],
      reasons: reason ? [reason] : [],
      explained: [on, state],
      unexplained: [],
    });
  const expectJoined = (namespace) => expectViews(namespace, 'joined');

  beforeAll(async () => {
    plane = await ControlPlane.start({ controllerManager: true });
    api = plane.api;
    mesh = await Mesh.start(plane);
    kubeSlice = await installKubeSliceChart(plane, 'shop');
    await onboard('shop');
    await addNamespace('berth');
    // Its controller passes over pods that have no node.
    await api.create({
      ...merged(ref('discovery.k8s.io/v1', 'EndpointSlice', 'by-hand', 'berth'), {
        metadata: { labels: { 'kubernetes.io/service-name': 'berth' } },
      }),
      addressType: 'IPv4',
      endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready: true } }],
    });
  });
  afterAll(() => plane?.stop());

  describe("moving from KubeSlice's webhook", () => {
    const runFromGuide = async (command) => {
      const PATH = [dirname(tool('kubectl')), process.env.PATH].join(delimiter);
      const KUBECACHEDIR = join(plane.scratch.path, 'cache');
      const env = { PATH, KUBECONFIG: plane.kubeconfig, KUBECACHEDIR };
      await succeed('sh', ['-ec', command], { env });
      await plane.webhooksSettled();
    };
    const expectNoAlarm = async (expected) => {
      const path = saying('ok', /came back with a sidecar for slice shop/);
      await eventually(async () =>
        expect(await check()).toMatchObject({ exit: 0, 'path/slice/shop': path, ...expected }),
      );
      expect(await json('status')).toMatchObject({
        exit: 0,
        namespaces: [{ counts: { joined: 1 }, problems: [] }],
      });
    };
    const BOTH = { troubles: [saying('warning', /KubeSlice's own webhook.* as well as Berth/)] };

    test('while Berth audits, check says who injects', async () => {
      const drift = { enabled: true, intervalSeconds: 2 };
      release = await Release.install(plane, {
        config: { slice: { mode: 'audit' }, drift, shutdownDelaySeconds: 0 },
      });
      await release.startReplica();
      await release.untilPathsAreSecret();
      await expectNoAlarm({
        troubles: [],
        mode: saying('ok', /slice only audits, and KubeSlice's webhook injects/),
      });
    });

    test('when both inject, check says so, and its remedy is the next step of the guide', async () => {
      await release.upgrade({ config: { slice: { mode: 'enforce' } } });
      await release.roll();
      await expectNoAlarm(BOTH);
      const { remedy } = (await check())['kubeslice-webhook'];
      expect(remedy).toBe(RETIRE.replace(/\\\n */, '').trim());
    });

    test("KubeSlice's entry stays retired through an upgrade and a rollback of its chart", async () => {
      await runFromGuide(RETIRE);
      const bundles = new Set();
      for (const step of [() => {}, kubeSlice.upgrade, kubeSlice.rollback]) {
        await step();
        bundles.add((await api.get(KUBESLICE)).webhooks[0].clientConfig.caBundle);
        await expectNoAlarm({ troubles: [], 'kubeslice-webhook': saying('ok', /is not called/) });
      }
      expect(bundles.size).toBe(2);
      expect(await api.list('apps/v1', 'ReplicaSet', 'shop')).toHaveLength(1);
    });

    test('the way back needs no saved copy, and a deleted configuration is noticed when it returns', async () => {
      await runFromGuide(RESTORE);
      await expectNoAlarm(BOTH);
      await api.remove(KUBESLICE);
      await kubeSlice.upgrade();
      expect(await check()).toMatchObject(BOTH);
      await runFromGuide(RETIRE);
    });
  });

  describe('check follows a new pod in every namespace', () => {
    const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const NO_NETWORK = { sliceOverlayNetworkDeploymentMode: 'no-network' };
    const cpu = (amount) => ({ cpu: amount });
    const limitRange = (namespace, ...limits) =>
      api.create({ ...ref('v1', 'LimitRange', 'limits', namespace), spec: { limits } });
    const SLICES = {
      baseline: ['baseline'],
      flat: ['flat'],
      audited: ['audited'],
      large: ['large'],
      restricted: ['a-fine', 'b-fine', 'restricted'],
      down: ['down'],
      minimum: ['minimum'],
      full: ['full'],
      picky: ['picky'],
    };
    let result;

    beforeAll(async () => {
      await plane.addNamespace('baseline', { 'pod-security.kubernetes.io/enforce': 'baseline' });
      await plane.addNamespace('audited', { 'berth.dev/mode': 'audit' });
      for (const name of ['restricted', 'flat']) await plane.addNamespace(name, RESTRICTED);
      for (const [name, namespaces] of Object.entries(SLICES))
        await mesh.setSlice(name, namespaces, name === 'flat' ? NO_NETWORK : {});
      await limitRange('flat', { type: 'Container', min: cpu('100m'), max: { memory: '8Mi' } });
      await limitRange('large', { type: 'Pod', min: { ...cpu('500m'), memory: '1Gi' } });
      await limitRange('minimum', { type: 'Container', min: cpu('100m') });
      await api.create({
        ...ref('v1', 'ResourceQuota', 'none', 'full'),
        spec: { hard: { pods: 0 } },
      });
      const policy = (kind, spec) =>
        api.create({ ...ref(CONFIGURATION.apiVersion, kind, 'team-label'), spec });
      await policy('ValidatingAdmissionPolicy', {
        matchConstraints: {
          namespaceSelector: { matchLabels: { [SLICE]: 'picky' } },
          resourceRules: [
            { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
          ],
        },
        validations: [{ expression: "'team' in object.metadata.labels" }],
      });
      await policy('ValidatingAdmissionPolicyBinding', {
        policyName: 'team-label',
        validationActions: ['Deny'],
      });
      mesh.isDown = (namespace) => namespace === 'down';
      for (const [namespace, refusal] of [
        ['picky', 'team-label'],
        ['full', 'exceeded quota'],
      ])
        await eventually(() =>
          expect(api.create(pod(namespace, 'trial'), { dryRun: true })).rejects.toThrow(refusal),
        );
      result = await check();
    });
    afterAll(() => {
      mesh.isDown = () => false;
    });

    test.each([
      ['baseline Pod Security', 'baseline', 'ok', /a sidecar for slice baseline/],
      ["a LimitRange's minimum for a pod", 'large', 'ok', /a sidecar for slice large/],
      // Each of these would get a sidecar, if the pod kept the probe's marker among its networks.
      [
        'no network, restricted, with a LimitRange',
        'flat',
        'ok',
        /fails closed \(overlay[^)]*\).$/,
      ],
      ['audit mode', 'audited', 'ok', /it is in audit mode.$/],
      [
        'restricted Pod Security in its last namespace',
        'restricted',
        'failed',
        /in restricted was refused.*PodSecurity.*cmd-nsc.*Proved in a-fine, b-fine.$/,
      ],
      ['an injector that is down', 'down', 'failed', /refused.*webhook.networkservicemesh.io/],
      ['a minimum that the sidecar is below', 'minimum', 'failed', /minimum cpu usage.* 5m/],
      ['a full quota', 'full', 'failed', /exceeded quota: none/],
      ['a policy that real pods may meet', 'picky', 'unknown', /was refused.*team-label/],
    ])('a slice with %s', (_case, name, status, text) => {
      expect(result[`path/slice/${name}`]).toMatchObject(saying(status, text));
    });

    test('it exits 1, and warns where nobody injects', () => {
      expect(result).toMatchObject({
        exit: 1,
        mode: saying('warning', /slice only audits in audited, .*changes no pod/),
      });
    });
  });

  describe('a broken link is named by status and explain, until it is mended', () => {
    const expectCheckToName = async (namespace, reason) =>
      expect(await check()).toMatchObject({
        exit: 1,
        namespaces: saying('failed', ` ${namespace}[^(]* \\(${reason}\\)`),
      });

    test.concurrent('the namespace has lost its label', async () => {
      await onboard('unlabelled');
      mesh.paused.add('unlabelled');
      await mesh.reconcile();
      await label('unlabelled', { [SLICE]: null });
      await expectViews('unlabelled', 'joined', 'namespace-not-labelled');
      await expectCheckToName('unlabelled', 'namespace-not-labelled');
      await label('unlabelled', { [SLICE]: 'unlabelled' });
      await expectJoined('unlabelled');
    });

    test.concurrent('the slice does not list the namespace', async () => {
      await onboard('unlisted');
      mesh.paused.add('unlisted');
      await mesh.setSlice('unlisted', ['another']);
      await expectViews('unlisted', 'joined', 'namespace-not-listed');
      await expectCheckToName('unlisted', 'namespace-not-listed');
      await mesh.setSlice('unlisted', ['unlisted']);
      await expectJoined('unlisted');
    });

    test.concurrent('the pod was created before its namespace joined', async () => {
      await addNamespace('early');
      await api.create(workload('Deployment', 'early', 'web'));
      await untilRunning('early');
      await mesh.setSlice('early', ['early']);
      await expectViews('early', 'missed', 'slice-missing');
      await replacePod('early');
      await expectJoined('early');
    });

    test.concurrent("the mesh's injector skips a namespace that came with its label", async () => {
      await addNamespace('skipped', { [SLICE]: 'skipped' });
      await mesh.setSlice('skipped', ['skipped']);
      const warningsFor = async (object) => (await api.create(object, { dryRun: true })).warnings;
      const other = workload('StatefulSet', 'skipped', 'db');
      await eventually(async () =>
        expect(await warningsFor(other)).toEqual([
          expect.stringMatching(/mesh-skips-namespace.*needs kubeslice.io\/inject=true/),
        ]),
      );
      await api.create(workload('Deployment', 'skipped', 'web'));
      await untilRunning('skipped');
      await expectViews('skipped', 'no-sidecar', 'mesh-skips-namespace');
      await expectCheckToName('skipped', 'mesh-skips-namespace');

      await label('skipped', INJECT);
      await eventually(async () => expect(await warningsFor(other)).toEqual([]));
      await expectViews('skipped', 'no-sidecar', 'no-sidecar');
      await replacePod('skipped');
      await expectJoined('skipped');
    });

    test.concurrent('the pod has no address, which --wait and the gauge follow', async () => {
      const gauge = (state) =>
        release.replicas[0].metric('berth_slice_pods', { slice: 'silent', state });
      await mesh.disconnect('silent');
      await addNamespace('silent');
      await mesh.setSlice('silent', ['silent']);
      await untilInjecting('silent');
      await api.create(pod('silent', 'web'));
      const running = await untilRunning('silent');
      await mesh.age(running, 5);
      await mesh.reconcile();
      await expectViews('silent', 'joining');
      expect((await berth('status', '-n', 'silent', '--wait', '1s')).status).toBe(1);

      await mesh.age(running);
      await expectViews('silent', 'no-address', 'no-address');
      const waiting = berth('status', '-n', 'silent', '--wait', '2m');
      await until('the gauge counts it', () => gauge('no-address'));
      await mesh.reconnect('silent');
      expect((await waiting).status).toBe(0);
      await expectJoined('silent');
      await eventually(async () =>
        expect([await gauge('joined'), await gauge('no-address')]).toEqual([1, 0]),
      );
    });

    test.concurrent('every pod is refused, which --wait does not take for success', async () => {
      await addNamespace('refused', { 'pod-security.kubernetes.io/enforce': 'restricted' });
      await mesh.setSlice('refused', ['refused']);
      await api.create(workload('Deployment', 'refused', 'web'));
      await eventually(async () =>
        expect(await berth('status', '-n', 'refused', '--wait', '0s')).toMatchObject({
          status: 1,
          stdout: expect.stringMatching(/Deployment refused\/web cannot create a pod.*PodSecurity/),
        }),
      );
    });

    test.concurrent('the namespace has moved to another slice', async () => {
      await onboard('moved');
      mesh.paused.add('moved');
      await mesh.setSlice('moved', []);
      await mesh.setSlice('blue', ['moved']);
      await expectViews('moved', 'wrong-slice', 'slice-changed', 'blue');
      await until('Berth knows of the move', async () => {
        const { metadata } = await api.create(pod('moved', 'trial'), { dryRun: true });
        return metadata.labels[SLICE] === 'blue';
      });
      expect(await berth('repair', '-n', 'moved', '--yes')).toMatchObject({ status: 0 });
      await mesh.untilConnected('moved', 1);
      await expectViews('moved', 'joined', undefined, 'blue');
    });

    test.concurrent('offboarding strips the keys of a pod, and leaves its sidecar', async () => {
      const bare = await onboard('left', pod('left', 'bare'));
      await mesh.setSlice('left', []);
      await expectViews('left', 'still-connected', 'sidecar-left');
      await api.remove(bare);
      await api.create(pod('left', 'bare'));
      expect(await json('status', '-n', 'left')).toMatchObject({ exit: 0, namespaces: [] });
    });

    test.concurrent("offboarding leaves the slice in a template's own list", async () => {
      const web = withOwnNetwork('merged');
      const old = await onboard('merged', web);
      await mesh.setSlice('merged', []);
      await until('the pod is replaced', async () => !(await api.get(old)));
      await expectViews('merged', 'still-connected', 'slice-left');
      expect(await berth('repair', '-n', 'merged', '--yes')).toMatchObject({ status: 0 });
      expect((await api.get(web)).spec.template.metadata.annotations[NETWORKS]).toBe(OWN_NETWORK);
      expect(await json('status', '-n', 'merged')).toMatchObject({ exit: 0, namespaces: [] });
    });

    test.concurrent('pods that are starting, finished or leaving raise no alarm', async () => {
      await plane.addNamespace('calm');
      await mesh.setSlice('calm', ['calm']);
      await untilInjecting('calm');
      for (const name of ['finished', 'leaving', 'new']) await mesh.disconnect(`calm/${name}`);
      const started = async (name, phase, age, overrides) => {
        const created = await api.createWithStatus(
          pod('calm', name, { status: { phase }, ...overrides }),
        );
        return mesh.age(created, age);
      };
      await api.create(pod('calm', 'pending'));
      await started('new', 'Running', 1);
      await started('finished', 'Succeeded', 3600);
      const held = { metadata: { finalizers: ['example.test/hold'] } };
      await api.remove(await started('leaving', 'Running', 3600, held));
      await plane.addNamespace('no-network');
      await mesh.setSlice('no-network', ['no-network'], {
        sliceOverlayNetworkDeploymentMode: 'no-network',
      });
      await api.createWithStatus(pod('no-network', 'web', { status: { phase: 'Running' } }));
      const { exit, namespaces } = await json('status', '-n', 'calm', '-n', 'no-network');
      expect([exit, ...namespaces.map(({ counts, problems }) => [counts, problems])]).toEqual([
        0,
        [{ joining: 2 }, []],
        [{ excluded: 1 }, []],
      ]);
    });
  });

  test("an apply while Berth is down loses the slice's network: no pod starts without it, and drift names the template", async () => {
    const web = withOwnNetwork('outage');
    await onboard('outage', web);
    const networks = [];
    plane.defer(
      await api.watch('v1', 'Pod', 'outage', (_type, { metadata }) =>
        networks.push(metadata.annotations[NETWORKS]),
      ),
    );
    const [replica] = release.replicas;
    release.forwarder.endpoints.delete(replica);
    release.forwarder.cut();
    try {
      const applied = await api.apply(web);
      expect(applied.spec.template.metadata.annotations[NETWORKS]).toBe(OWN_NETWORK);
      await until('the new pod is refused', async () =>
        (await api.get(web)).status.conditions.some(({ type }) => type === 'ReplicaFailure'),
      );
    } finally {
      release.forwarder.endpoints.add(replica);
    }
    await until('a new pod has started', () => networks.length > 0);
    expect(new Set(networks)).toEqual(new Set([`${OWN_NETWORK},kernel://vl3-service-outage/nsm0`]));
    const { exit, groups } = await json('drift', '-n', 'outage');
    expect([exit, groups.flatMap(({ findings }) => findings)]).toMatchObject([
      1,
      [{ kind: 'Deployment', name: 'web', feature: 'slice' }],
    ]);
  });

  test('with no mesh, the keys are all that is asked for, and a LimitRange is met', async () => {
    await mesh.injector.remove();
    await api.createWithStatus(slice('plain', ['plain']));
    await addNamespace('plain', { [SLICE]: 'plain' });
    await api.create({
      ...ref('v1', 'LimitRange', 'limits', 'plain'),
      spec: { limits: [{ type: 'Container', min: { cpu: '100m' } }] },
    });
    await eventually(async () => {
      const { warnings, spec } = await api.create(workload('Deployment', 'plain', 'web'), {
        dryRun: true,
      });
      expect([warnings, spec.template.metadata.labels[SLICE]]).toEqual([[], 'plain']);
    });
    await api.create(workload('Deployment', 'plain', 'web'));
    await mesh.age(await untilRunning('plain'));
    await expectViews('plain', 'injected');
    expect(await check()).toMatchObject({
      'path/slice/plain': saying('ok', /No mesh is installed/),
      // Its slice still has connected pods, so its injector is missing.
      'path/slice/shop': saying('failed', /no-sidecar/),
    });
    expect(release.refusals()).toEqual([]);
  });
});

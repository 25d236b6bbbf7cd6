import fc from 'fast-check';
import { runBerth } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { engineOver } from '../support/engine.js';
import { merged, pod } from '../support/objects.js';
import { scheduled, turnedDown } from '../support/scheduling.js';
import {
  addDisk,
  claim,
  HOST,
  inZones,
  isIn,
  mounting,
  REGION,
  requiring,
  spreadOver,
  storageClass,
  term,
  volume,
  ZONE,
} from '../support/storage.js';
import { describeLive } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const SEED = Number(process.env.SEED ?? 17);
const CASES = 120;
const ZONES = ['a', 'b', 'c'];

const LEGACY_ZONE = 'failure-domain.beta.kubernetes.io/zone';

/** Any label may be missing, and the legacy one may disagree with the other. */
const nodeLabels = fc.record(
  {
    [ZONE]: fc.constantFrom(...ZONES),
    [LEGACY_ZONE]: fc.constantFrom(...ZONES),
    [REGION]: fc.constantFrom('east', 'west'),
  },
  { requiredKeys: [] },
);
/** By name. One node is known to be in each zone, for the cases that are written out. */
const NODES = Object.fromEntries([
  ...ZONES.map((zone) => [zone, { [ZONE]: zone }]),
  ...fc
    .sample(nodeLabels, { seed: SEED, numRuns: 9 })
    .map((labels, index) => [`n${index}`, labels]),
]);

const zones = fc.subarray(ZONES, { minLength: 1 });
const topology = fc.oneof(
  fc.constant([]),
  zones.map((some) => [inZones(...some)]),
  zones.map((some) => [inZones(...some), term(isIn(REGION, 'east'))]),
  zones.map((some) => [term(isIn(LEGACY_ZONE, ...some))]),
  zones.map((values) => [term({ key: ZONE, operator: 'NotIn', values }, isIn(REGION, 'west'))]),
  zones.map((some) => [inZones(...some), term(isIn(HOST, 'n0', 'n1'))]),
);
const claimShape = fc.record({
  // Unless it is `bound`, the volume arrives after the pod, and need not keep to its class.
  binding: fc.constantFrom('bound', 'bound', 'Immediate', 'WaitForFirstConsumer'),
  classZones: zones,
  terms: topology,
});
const caseShape = fc.record({
  claims: fc.array(claimShape, { minLength: 1, maxLength: 2 }),
  own: fc.oneof(fc.constant([]), topology),
  room: fc.subarray(Object.keys(NODES), { minLength: 1 }),
  spread: fc.constantFrom(undefined, undefined, undefined, 'ScheduleAnyway', 'DoNotSchedule'),
});

/** The second test reads the pods that the first leaves. */
describeLive(
  'volume topology does no harm',
  ['helm', 'kube-scheduler', 'kube-controller-manager'],
  () => {
    let plane, api;

    beforeAll(async () => {
      plane = await ControlPlane.start({ scheduler: true, controllerManager: true });
      api = plane.api;
      for (const [name, labels] of Object.entries(NODES)) {
        const taints = [{ key: `full-${name}`, effect: 'NoSchedule' }];
        await plane.addNode(name, { metadata: { labels }, spec: { taints } });
      }
      await plane.addNamespace('with', { 'berth.dev/volume-topology': 'enabled' });
      await plane.addNamespace('without');
      await deployBerth(plane);
    });
    afterAll(() => plane?.stop());

    /** A pod finds room only on the nodes whose taint it tolerates. */
    const podOf = (namespace, name, room, spec) =>
      pod(namespace, name, {
        metadata: { labels: { app: name } },
        spec: {
          tolerations: room.map((node) => ({ key: `full-${node}`, operator: 'Exists' })),
          ...spec,
        },
      });

    async function addCase(namespace, { claims, own, room, spread }, index) {
      const name = `pod-${index}`;
      const names = claims.map((_, position) => `${name}-${position}`);
      const late = [];
      for (const [position, { binding, classZones, terms }] of claims.entries()) {
        const [claimName, storageClassName] = [names[position], `${namespace}-${names[position]}`];
        if (binding === 'bound') {
          await addDisk(api, { namespace, name: claimName }, terms);
          continue;
        }
        await api.create(
          storageClass(storageClassName, classZones, { volumeBindingMode: binding }),
        );
        await api.create(
          claim(claimName, { metadata: { namespace, uid: undefined }, spec: { storageClassName } }),
        );
        const claimRef = { namespace, name: claimName };
        late.push(volume(storageClassName, terms, { spec: { storageClassName, claimRef } }));
      }
      const labelSelector = { matchLabels: { app: name } };
      const created = await api.create(
        podOf(namespace, name, room, {
          ...mounting(...names),
          ...(own.length > 0 && requiring(...own)),
          ...(spread && spreadOver(ZONE, { whenUnsatisfiable: spread, labelSelector })),
          // Held until the volumes are there, so that the two namespaces cannot differ by timing.
          schedulingGates: [{ name: 'example.com/hold' }],
        }),
      );
      for (const each of late) await api.create(each);
      return created;
    }

    test('no pod that is scheduled without Berth stays Pending with it', async () => {
      const shapes = fc.sample(caseShape, { seed: SEED, numRuns: CASES });
      const add = (namespace) =>
        inParallel(shapes, 4, (shape, index) => addCase(namespace, shape, index));
      const [stock, ours] = [await add('without'), await add('with')];
      await until('every claim is bound', async () =>
        (await api.list('v1', 'PersistentVolumeClaim')).every(
          ({ status }) => status.phase === 'Bound',
        ),
      );
      await inParallel([...stock, ...ours], 4, (each) =>
        api.patch(each, { spec: { schedulingGates: null } }),
      );
      const placedIn = async (namespace) => {
        const pods = await api.list('v1', 'Pod', namespace);
        expect(
          pods.filter(({ status }) => status.conditions[0].reason === 'SchedulingGated'),
        ).toEqual([]);
        return pods.filter(({ spec }) => spec.nodeName).map(({ metadata }) => metadata.name);
      };
      await eventually(async () => {
        const expected = await placedIn('without');
        expect(expected.length).toBeGreaterThan(CASES / 2);
        expect(await placedIn('with')).toEqual(expected);
      });
      const pinned = ours.filter(
        ({ metadata }) => metadata.annotations?.['berth.dev/pinned-terms'],
      );
      expect(pinned.length).toBeGreaterThan(CASES / 5);
    });

    test('of those pods, explain gives a cause for just the ones that the scheduler leaves Pending', async () => {
      const kinds = ['Namespace', 'Node', 'PersistentVolume', 'PersistentVolumeClaim'];
      const engine = engineOver(
        (await Promise.all(kinds.map((kind) => api.list('v1', kind)))).flat(),
      );
      // A hard spread is a cause of its own, and a volume that every node reaches is none.
      const judged = (await api.list('v1', 'Pod', 'with')).filter(
        ({ spec }) => spec.topologySpreadConstraints?.[0].whenUnsatisfiable !== 'DoNotSchedule',
      );
      const limited = (await api.list('v1', 'PersistentVolume')).filter(
        ({ spec }) => spec.nodeAffinity,
      );
      const hasLimit = ({ metadata }) =>
        limited.some(({ metadata: { name } }) => name.startsWith(`with-${metadata.name}-`));
      const [explained, pending] = [[], []];
      for (const each of judged.filter(hasLimit)) {
        const found = await engine.explainControllers(merged(each, { spec: { nodeName: null } }));
        if (found.some(({ feature }) => feature === 'volume-topology'))
          explained.push(each.metadata.name);
        if (!each.spec.nodeName) pending.push(each.metadata.name);
      }
      expect(pending.length).toBeGreaterThan(5);
      expect(explained).toEqual(pending);
    });

    test('a disk in a zone with no node, under a key that the pod does not use, is warned of and explained', async () => {
      const key = 'topology.ebs.csi.aws.com/zone';
      await addDisk(api, { namespace: 'with', name: 'far' }, [term(isIn(key, 'd'))]);
      const created = await api.create(
        podOf('with', 'stranded', ZONES, { ...mounting('far'), nodeSelector: { [ZONE]: 'a' } }),
      );
      expect(created.warnings).toEqual([
        expect.stringMatching(/topology-conflict.*zone in \(a\).*zone in \(d\)/),
      ]);
      await turnedDown(api, created, /nodes are available/);
      const { stdout } = await runBerth([
        'explain',
        'pod/stranded',
        '-n',
        'with',
        '--kubeconfig',
        plane.kubeconfig,
      ]);
      expect(stdout).toContain(
        `Warning: berth volume-topology (volume-unreachable): No node can reach claim far (${key} in (d))`,
      );
    });

    test('a pod restored into another zone runs there, and one restored with no claim loses its pin', async () => {
      await addDisk(api, { namespace: 'with', name: 'old' }, [inZones('a')]);
      await addDisk(api, { namespace: 'with', name: 'new' }, [inZones('b')]);
      const original = podOf('with', 'restored', ZONES, {
        ...mounting('old'),
        automountServiceAccountToken: false,
      });
      const { metadata, spec } = await api.create(original, { dryRun: true });
      const backup = merged(original, { metadata: { annotations: metadata.annotations }, spec });
      const diskless = await api.create(merged(backup, { spec: { volumes: [] } }), {
        dryRun: true,
      });
      expect([spec.affinity, diskless.spec.affinity]).toEqual([expect.anything(), undefined]);
      const restored = await api.create(merged(backup, { spec: mounting('new') }));
      expect((await scheduled(api, restored)).spec.nodeName).toBe('b');
    });

    test.each([
      ['client', []],
      ['server', ['--server-side']],
    ])(
      'a bare pod can be applied twice on the %s, with affinity of its own or with a pin',
      async (side, flags) => {
        await addDisk(api, { namespace: 'with', name: side }, [inZones('a')]);
        const pinned = [];
        for (const [suffix, spec] of Object.entries({
          own: requiring(inZones('a', 'b')),
          plain: {},
        })) {
          const manifest = podOf('with', `${side}-${suffix}`, [], {
            ...mounting(side),
            ...spec,
            tolerations: undefined,
          });
          for (const labels of [{ run: '1' }, { run: '2' }])
            await plane.kubectl(
              ['apply', ...flags, '-f', '-'],
              merged(manifest, { metadata: { labels } }),
            );
          pinned.push(
            'berth.dev/pinned-terms' in ((await api.get(manifest)).metadata.annotations ?? {}),
          );
        }
        expect(pinned).toEqual([false, true]);
      },
    );
  },
);

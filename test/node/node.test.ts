import { join } from 'node:path';
import { runBerth } from '../support/berth.js';
import { followGuide } from '../support/guides.js';
import { ref } from '../support/kube-api.js';
import { pod, sliceKeys, workload } from '../support/objects.js';
import { PodStream } from '../support/pod-stream.js';
import { run, succeed } from '../support/processes.js';
import { ROOT } from '../support/scratch.js';
import { tool } from '../support/tools.js';
import { until } from '../support/wait.js';
import { ADDRESSES, PATIENT, startNode } from './guest.js';

const BERTH = ref('apps/v1', 'Deployment', 'berth', 'berth');
const ADDRESS = 'enrichment.kubedoop.dev/node-address';
const MAX_LAYER_BYTES = 25e6;

const running = (script = 'exec sleep 86400', more = {}) => ({
  terminationGracePeriodSeconds: 1,
  containers: [
    { name: 'app', image: 'localhost/toolbox:test', command: ['sh', '-c', script], ...more },
  ],
});

describe('Berth on a real node', () => {
  let plane, api;

  const slowly = async (name, args) => {
    const env = { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: join(plane.scratch.path, 'cache') };
    const { status, stdout, stderr } = await run(tool(name), args, { env, timeoutMs: 600_000 });
    if (status !== 0)
      throw new Error(`${name} ${args.join(' ')}:\n${stdout}${stderr}\n${plane.console()}`);
    return stdout;
  };
  const kubectl = (line) => slowly('kubectl', line.split(' '));
  const replicas = () =>
    api.list('v1', 'Pod', 'berth', { labelSelector: 'app.kubernetes.io/component=webhook' });
  const inReplica = (...words) =>
    slowly('kubectl', ['-n', 'berth', 'exec', 'deploy/berth', '--', ...words]);
  const reaches = (object, phase) =>
    until(
      `${object.metadata.name} is ${phase}`,
      async () => (await api.get(object)).status.phase === phase,
      PATIENT,
    );

  beforeAll(async () => {
    plane = await startNode();
    api = plane.api;
    const slices = [{ name: 'red', namespaces: ['shop', 'stream'] }];
    await slowly('helm', [
      ...[
        'install',
        'berth',
        join(ROOT, 'helm/berth'),
        '--namespace=berth',
        '--create-namespace',
        '--wait',
      ],
      ...[
        '--set=image.repository=localhost/berth',
        `--set-json=config.slice.slices=${JSON.stringify(slices)}`,
      ],
    ]);
    await plane.addNamespace('shop', {
      'kubeslice.io/slice': 'red',
      'berth.dev/enrichment': 'enabled',
      'berth.dev/volume-topology': 'enabled',
    });
    await plane.addNamespace('stream', { 'kubeslice.io/slice': 'red' });
  });
  afterAll(() => plane?.stop());

  test("Berth's layer of the image is under 25 MB", async () => {
    const fromImage = (...args) =>
      succeed('tar', ['-f', join(process.env.BERTH_SEED, 'berth.tar'), ...args]);
    const [{ Layers }] = JSON.parse((await fromImage('-xO', 'manifest.json')).stdout);
    const [, , bytes] = (await fromImage('-tv', Layers.at(-1))).stdout.split(/\s+/);
    process.stderr.write(`Berth's layer has ${(bytes / 1e6).toFixed(1)} MB.\n`);
    expect([Layers.length, Number(bytes) < MAX_LAYER_BYTES]).toEqual([2, true]);
  });

  test('the replicas are Ready at their first start, as a non-root user and group on a read-only root', async () => {
    const states = (await replicas()).map(({ status }) => status.containerStatuses[0]);
    expect(states).toEqual(
      Array(2).fill(expect.objectContaining({ ready: true, restartCount: 0 })),
    );
    const facts = await inReplica('busybox', 'cat', '/proc/self/status', '/proc/self/mounts');
    expect(facts).toMatch(/^Uid:\s+65532\s.*\nGid:\s+65532\s/m);
    expect(facts).toMatch(/^\S+ \/ \S+ ro,/m);
  });

  test('a pod is injected and runs', async () => {
    const created = await api.create(pod('shop', 'web', { spec: running() }));
    expect(created.metadata).toMatchObject(sliceKeys('red'));
    await reaches(created, 'Running');
  });

  test("a container reads its node's address from a variable", async () => {
    const env = [
      {
        name: 'NODE',
        valueFrom: { fieldRef: { fieldPath: `metadata.annotations['${ADDRESS}']` } },
      },
    ];
    const metadata = {
      labels: { 'enrichment.kubedoop.dev/enable': 'true' },
      annotations: { 'berth.dev/address-types': 'InternalIP' },
    };
    const spec = { ...running('echo "at $NODE"', { env }), restartPolicy: 'Never' };
    await reaches(await api.create(pod('shop', 'broker', { metadata, spec })), 'Succeeded');
    expect(await kubectl('-n shop logs broker')).toBe(`at ${ADDRESSES.GUEST}\n`);
  });

  test('berth check and helm test pass', async () => {
    const { status, stdout } = await runBerth([
      'check',
      '--kubeconfig',
      plane.kubeconfig,
      '-o',
      'json',
    ]);
    expect(
      JSON.parse(stdout).checks.filter(
        (check) => check.status === 'failed' || check.status === 'unknown',
      ),
    ).toEqual([]);
    expect(status).toBe(0);
    expect(await slowly('helm', ['test', 'berth', '--namespace=berth'])).toMatch(
      /Phase:\s+Succeeded/,
    );
  });

  test("the troubleshooting guide's commands work", async () => {
    await api.create(workload('Deployment', 'shop', 'web', { spec: { replicas: 0 } }));
    expect(await followGuide(plane, 'troubleshooting')).toMatch(
      /registration.*Deployment shop\/web.*berth-\S+ +1\/1/s,
    );
  });

  test('--kubeconfig works in the image', async () => {
    const account = '/var/run/secrets/kubernetes.io/serviceaccount';
    const kubeconfig = JSON.stringify({
      clusters: [
        {
          name: 'c',
          cluster: { server: plane.server, 'certificate-authority': `${account}/ca.crt` },
        },
      ],
      users: [{ name: 'u', user: { token: plane.token } }],
      contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
      'current-context': 'x',
    });
    const script =
      'echo "$0" >/dev/shm/config && node dist/main.js explain pod/web -n shop --kubeconfig /dev/shm/config';
    expect(await inReplica('sh', '-c', script, kubeconfig)).toContain('Pod shop/web');
  });

  test('a rolling restart under a stream of creates loses none', async () => {
    const before = (await replicas()).map(({ metadata }) => metadata.uid);
    // The node has room for few of them, and starting those would only slow the guest.
    const stream = new PodStream(api, 'stream', 'red', {
      spec: { schedulingGates: [{ name: 'example.com/hold' }] },
    });
    try {
      await stream.more(20);
      await kubectl('-n berth rollout restart deploy/berth');
      await kubectl('-n berth rollout status deploy/berth');
      await until(
        'the old replicas are gone',
        async () => !(await replicas()).some(({ metadata }) => before.includes(metadata.uid)),
        PATIENT,
      );
      await stream.more(20);
    } finally {
      await stream.stop();
    }
    expect(stream.problems).toEqual([]);
  });

  test('an injected Deployment scales with Berth at zero replicas', async () => {
    const cart = await api.create(
      workload('Deployment', 'shop', 'cart', {
        spec: { replicas: 0, template: { spec: running() } },
      }),
    );
    await api.patch(BERTH, { spec: { replicas: 0 } });
    await until('Berth is gone', async () => (await replicas()).length === 0, PATIENT);
    await expect(api.create(pod('shop', 'bare'))).rejects.toThrow('failed calling webhook');
    await api.patch(cart, { spec: { replicas: 2 } });
    await kubectl('-n shop rollout status deploy/cart');
    const pods = await api.list('v1', 'Pod', 'shop', { labelSelector: 'app=cart' });
    expect(pods.map(({ metadata }) => metadata)).toMatchObject([
      sliceKeys('red'),
      sliceKeys('red'),
    ]);
  });

  test('a replica that is deleted while it starts exits on the signal, and is not left to be killed', async () => {
    const states = [];
    const stop = await api.watch('v1', 'Pod', 'berth', (_type, { status }) =>
      states.push(...(status.containerStatuses ?? [])),
    );
    plane.defer(stop);
    await api.patch(BERTH, { spec: { replicas: 1 } });
    await until('its container runs', () => states.some(({ state }) => state.running), {
      ...PATIENT,
      intervalMs: 5,
    });
    await api.patch(BERTH, { spec: { replicas: 0 } });
    const { state } = await until(
      'it has ended',
      () => states.find((each) => each.state.terminated),
      PATIENT,
    );
    expect(states.filter(({ ready }) => ready)).toEqual([]);
    // 143 is SIGTERM before Node has run any of Berth, and 137 would be the kubelet's SIGKILL.
    expect([0, 143]).toContain(state.terminated.exitCode);
  });

  test('the guide to a first install works, from after its docker commands', async () => {
    await slowly('helm', ['uninstall', 'berth', '--namespace=berth', '--wait']);
    const output = await followGuide(plane, 'first-install', {
      skip: /docker/,
      env: { IMAGE: 'localhost/berth' },
    });
    expect(output).toMatch(/^web-\S+ +1\/1 +Running .*kubeslice.io\/slice=red/m);
  });
});

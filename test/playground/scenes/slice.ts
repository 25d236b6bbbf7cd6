import { runBerth } from '../../support/berth.js';
import { Mesh } from '../../support/mesh.js';
import { sliceKeys, workload } from '../../support/objects.js';
import { ReadyPods } from '../../support/ready-pods.js';
import { until } from '../../support/wait.js';

const runningIn = async (plane, namespace) =>
  (await plane.api.list('v1', 'Pod', namespace)).filter(({ status }) => status.phase === 'Running');

/** A pod that has a node stays Terminating until its kubelet lets it go. */
async function removeStoppedPods(plane, namespace) {
  const remove = (type, { metadata }) => {
    if (type === 'DELETED' || !metadata.deletionTimestamp) return;
    const words = [
      'delete',
      'pod',
      metadata.name,
      '-n',
      namespace,
      '--force',
      '--ignore-not-found',
    ];
    plane.kubectl(words).catch((error) => console.error(error.message));
  };
  plane.defer(await plane.api.watch('v1', 'Pod', namespace, remove));
}

/**
 * `prepare` runs before Berth starts, and returns the commands to try and any `config` or chart `values`.
 * An optional `populate(plane, prepared)` runs once Berth is ready, and may return text to show.
 */
export const scene = {
  title: 'Slices: shop is on slice red, where one pod is labelled and not connected',
  async prepare(plane) {
    const mesh = await Mesh.start(plane);
    await plane.addNamespace('shop');
    await ReadyPods.start(plane, 'shop');
    await removeStoppedPods(plane, 'shop');
    // Its pod is older than the label that the mesh's injector selects on, so it has no sidecar.
    const spec = { template: { metadata: sliceKeys('red') } };
    await plane.api.create(workload('Deployment', 'shop', 'cart', { spec }));
    await until('cart is running', async () => (await runningIn(plane, 'shop')).length === 1);
    await mesh.setSlice('red', ['shop']);
    return {
      tips: [
        'berth explain -n shop deploy/cart',
        'berth repair -n shop --yes',
        'kubectl -n shop create deployment web --image=nginx',
        'berth status --wait 1m -o wide',
        'berth explain slice/red',
      ],
    };
  },
  async populate(plane) {
    await plane.api.create(workload('Deployment', 'shop', 'catalog', { spec: { replicas: 2 } }));
    await until('catalog is connected', async () => {
      const pods = await runningIn(plane, 'shop');
      return pods.filter(({ metadata }) => metadata.labels['kubeslice.io/nsmIP']).length === 2;
    });
    const { stdout, stderr } = await runBerth(['status'], {
      env: { KUBECONFIG: plane.kubeconfig },
    });
    return `$ berth status\n${stdout || stderr}`;
  },
};

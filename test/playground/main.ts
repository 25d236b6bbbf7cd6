// A real control plane, left running until Ctrl-C. The user installs Berth, unless `--tour` does.
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { ControlPlane } from '../support/control-plane.js';
import { writeBerthCommand } from '../support/guides.js';
import { locateTools } from '../support/install-tools.js';
import { startInjector } from '../support/mesh.js';
import { workload } from '../support/objects.js';
import { tool } from '../support/tools.js';
import { Kubelet } from './kubelet.js';
import { ServiceProxy } from './service-proxy.js';
import { setUpTour } from './tour.js';

const NODES = [
  { name: 'node-a', zone: 'zone-a', address: '192.0.2.11' },
  { name: 'node-b', zone: 'zone-b', address: '192.0.2.12' },
  { name: 'node-c', zone: 'zone-c', address: '192.0.2.13' },
];

async function addNodes(plane) {
  for (const { name, zone, address } of NODES) {
    const labels = {
      'topology.kubernetes.io/zone': zone,
      'topology.kubernetes.io/region': 'region-1',
    };
    const addresses = [
      { type: 'InternalIP', address },
      { type: 'Hostname', address: name },
    ];
    await plane.addNode(name, { metadata: { labels }, status: { addresses } });
  }
}

/** What docs/guides/playground.md starts from. Resolves with what to try. */
async function setUpForInstall(plane, proxy) {
  await Kubelet.start(plane, proxy.endpoints);
  await startInjector(plane);
  await plane.addNamespace('shop');
  await plane.api.create(workload('Deployment', 'shop', 'web', { spec: { replicas: 2 } }));
  await plane.kubectl(['rollout', 'status', 'deployment/web', '--namespace=shop']);
  return [
    'Berth is not installed yet. To install it, follow docs/guides/playground.md.',
    'For a cluster that has Berth and a scene for each feature, run: npm run playground -- --tour',
  ].join('\n');
}

function showWelcome(plane, tips) {
  const commands = [writeBerthCommand(plane), tool('kubectl'), tool('helm')];
  const folders = new Set(commands.map((command) => dirname(command)));
  console.log('Ready. Stand-ins play the kubelet and the mesh. In another terminal:\n');
  console.log(`  export KUBECONFIG="${plane.kubeconfig}"`);
  console.log(`  export PATH="${[...folders].join(':')}:$PATH"`);
  console.log(`\n${tips}\n\nPress Ctrl-C to stop.`);
}

const interrupted = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
let plane, proxy;
try {
  const { tour } = parseArgs({ options: { tour: { type: 'boolean' } } }).values;
  locateTools();
  console.log('Starting etcd, the API server, the scheduler and the controller-manager...');
  if (!tour) proxy = await ServiceProxy.start();
  const flags = tour ? [] : [proxy.apiServerFlag()];
  plane = await ControlPlane.start({ scheduler: true, controllerManager: true, flags });
  await addNodes(plane);
  showWelcome(plane, await (tour ? setUpTour(plane) : setUpForInstall(plane, proxy)));
  await interrupted;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await plane?.stop();
  proxy?.close();
}

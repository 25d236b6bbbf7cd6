// A real control plane with Berth registered, left running until Ctrl-C.
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { MAIN } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { locateTools } from '../support/install-tools.js';
import { merged } from '../support/objects.js';
import { tool } from '../support/tools.js';

const NODES = [
  { name: 'node-a', zone: 'zone-a', address: '192.0.2.11' },
  { name: 'node-b', zone: 'zone-b', address: '192.0.2.12' },
  { name: 'node-c', zone: 'zone-c', address: '192.0.2.13' },
];

async function loadScenes() {
  const files = readdirSync(new URL('scenes', import.meta.url)).sort(
    (left, right) => Number(right === 'slice.ts') - Number(left === 'slice.ts'),
  );
  return Promise.all(files.map(async (file) => (await import(`./scenes/${file}`)).scene));
}

async function play(plane) {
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
  await plane.addNamespace('berth');
  const scenes = await loadScenes();
  const prepared = [];
  for (const scene of scenes) prepared.push(await scene.prepare(plane));
  await deployBerth(
    plane,
    prepared.reduce((all, { config, values }) => merged(all, { config, values }), {}),
  );
  for (const [index, scene] of scenes.entries()) {
    const text = await scene.populate?.(plane, prepared[index]);
    if (typeof text === 'string') console.log(`\n${text}`);
  }

  console.log(
    'Ready. There is no kubelet, so no container runs. In shop, stand-ins play the kubelet and the mesh. In another terminal:\n',
  );
  console.log(`  export KUBECONFIG=${plane.kubeconfig}`);
  console.log(`  export PATH="${dirname(tool('kubectl'))}:$PATH"`);
  console.log(`  alias berth='${MAIN}'`);
  for (const [index, { title }] of scenes.entries())
    console.log(`\n${title}\n${prepared[index].tips.map((tip) => `  ${tip}`).join('\n')}`);
  console.log('\nPress Ctrl-C to stop.');
}

const interrupted = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
let plane;
try {
  locateTools();
  console.log('Starting etcd, the API server, the scheduler, the controller-manager and Berth...');
  plane = await ControlPlane.start({ scheduler: true, controllerManager: true });
  await play(plane);
  await interrupted;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await plane?.stop();
}

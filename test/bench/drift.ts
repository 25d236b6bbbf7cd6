import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApiProxy } from '../support/api-proxy.js';
import { MAIN } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { merged, namespace, pod, workload } from '../support/objects.js';
import { run as runCommand } from '../support/processes.js';
import { tool } from '../support/tools.js';
import { inParallel } from '../support/wait.js';
import { podParts, range } from './objects.js';
import { atMost, type BenchResult } from './result.js';

const [NAMESPACES, DEPLOYMENTS, REPLICAS] = [200, 1000, 5];
const PARALLEL = 24;
const teamOf = (index) => `team-${index % NAMESPACES}`;

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});

/** Everything is created before Berth is registered, so every template and pod has missed its slice. */
async function populate({ api }) {
  await inParallel(range(NAMESPACES), PARALLEL, (index) =>
    api.create(namespace(teamOf(index), { 'kubeslice.io/slice': 'red' })),
  );
  await inParallel(range(DEPLOYMENTS), PARALLEL, async (index) => {
    const [team, name] = [teamOf(index), `web-${index}`];
    const template = podParts({ labels: { app: name } });
    const spec = { replicas: REPLICAS, selector: { matchLabels: { app: name } }, template };
    const deployment = await api.create(workload('Deployment', team, name, { spec }));
    const set = await api.create(
      workload('ReplicaSet', team, `${name}-7d9c8f6b5d`, merged({ spec }, ownedBy(deployment))),
    );
    for (const replica of range(REPLICAS))
      await api.create(
        pod(team, `${set.metadata.name}-${replica}`, merged(template, ownedBy(set))),
      );
  });
}

/** Runs a command through a proxy of its own. The shell's `time` counts all of its threads. */
async function measure(plane, command) {
  const proxy = await ApiProxy.start(plane);
  const sockets = new Set();
  proxy.intercept = (request) => void sockets.add(request.socket);
  const { user } = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).users[0];
  const env = {
    KUBECONFIG: plane.kubeconfigFor(user, proxy.server),
    KUBECACHEDIR: join(plane.scratch.path, 'cache'),
    OUTPUT: join(plane.scratch.path, 'output.json'),
    TIMEFORMAT: '%U %S',
    LC_ALL: 'C',
  };
  const script = 'time "$@" > "$OUTPUT"';
  const { stderr } = await runCommand('bash', ['-c', script, 'bash', ...command], { env });
  const output = readFileSync(env.OUTPUT, 'utf8');
  if (output === '') throw new Error(stderr);
  const [userSeconds, systemSeconds] = stderr.trim().split('\n').at(-1).split(' ').map(Number);
  return {
    output: JSON.parse(output),
    requests: proxy.requests.length,
    bytes: [...sockets].reduce((sum, socket) => sum + socket.bytesWritten, 0),
    seconds: userSeconds + systemSeconds,
  };
}

export async function run(): Promise<BenchResult> {
  const plane = await ControlPlane.start({ flags: ['--disable-admission-plugins=ServiceAccount'] });
  try {
    await populate(plane);
    const slices = [{ name: 'red', namespaces: range(NAMESPACES).map(teamOf) }];
    await deployBerth(plane, { config: { slice: { slices } }, start: false });
    const berth = await measure(plane, [process.execPath, MAIN, 'drift', '-A', '-o', 'json']);
    const kubectl = await measure(plane, [
      tool('kubectl'),
      'get',
      'pods,deploy,rs',
      '-A',
      '-o',
      'json',
    ]);

    const findings = berth.output.groups.flatMap((group) => group.findings).length;
    if (berth.output.groups.length !== DEPLOYMENTS || findings !== DEPLOYMENTS * (REPLICAS + 1))
      throw new Error(`drift gave ${findings} findings in ${berth.output.groups.length} groups`);
    const costOf = ({ requests, bytes, seconds }) =>
      `${requests} requests, ${(bytes / 2 ** 20).toFixed(1)} MiB, ${seconds.toFixed(1)} s of CPU`;
    return {
      title: `\`berth drift -A\` on ${DEPLOYMENTS * REPLICAS} drifted pods of ${DEPLOYMENTS} Deployments`,
      figures: [
        {
          name: '`berth drift -A -o json`',
          value: costOf(berth),
          target: 'under 100 requests',
          met: berth.requests < 100,
        },
        { name: '`kubectl get pods,deploy,rs -A -o json`', value: costOf(kubectl) },
        atMost("Bytes received, as a share of kubectl's", berth.bytes / kubectl.bytes, 2),
        atMost("CPU time, as a share of kubectl's", berth.seconds / kubectl.seconds, 0.5),
      ],
    };
  } finally {
    await plane.stop();
  }
}

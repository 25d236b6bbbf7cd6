import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApiProxy } from '../support/api-proxy.js';
import { MAIN } from '../support/berth.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { INJECT, reportingSlice, runningFor } from '../support/mesh-objects.js';
import { startInjector, withSidecar } from '../support/mesh.js';
import { merged, namespace, pod, SLICE_CRD, sliceKeys, workload } from '../support/objects.js';
import { run as runCommand } from '../support/processes.js';
import { tool } from '../support/tools.js';
import { inParallel } from '../support/wait.js';
import { inTurns, mainOf } from './baseline.js';
import { podParts, range } from './objects.js';
import { atMost, median, type BenchResult } from './result.js';

const [NAMESPACES, PODS, REPLICAS] = [200, 5000, 5];
const SCREEN_LINES = 24;
const PARALLEL = 24;
const ROUNDS = 3;
const teamOf = (index) => `team-${index % NAMESPACES}`;

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
});

/**
 * Everything is created before Berth is registered. So every template and pod has missed its slice,
 * unless it is `healthy`, and brings its keys, its sidecar and its address.
 */
async function populate(plane, deployments, healthy) {
  const { api } = plane;
  const teams = range(Math.min(NAMESPACES, deployments)).map(teamOf);
  await inParallel(teams, PARALLEL, (team) =>
    api.create(namespace(team, { 'kubeslice.io/slice': 'red', ...INJECT })),
  );
  const addresses = {};
  await inParallel(range(deployments), PARALLEL, async (index) => {
    const [team, name] = [teamOf(index), `web-${index}`];
    const keys = healthy ? { metadata: sliceKeys('red') } : {};
    const template = merged(podParts({ labels: { app: name } }), keys);
    const spec = { replicas: REPLICAS, selector: { matchLabels: { app: name } }, template };
    const deployment = await api.create(workload('Deployment', team, name, { spec }));
    const set = await api.create(
      workload('ReplicaSet', team, `${name}-7d9c8f6b5d`, merged({ spec }, ownedBy(deployment))),
    );
    for (const replica of range(REPLICAS)) {
      const made = pod(team, `${set.metadata.name}-${replica}`, merged(template, ownedBy(set)));
      if (healthy) {
        await api.createWithStatus(merged(withSidecar(made), runningFor(3600)));
        const number = index * REPLICAS + replica;
        addresses[`${team}/${made.metadata.name}`] = `10.1.${number >> 8}.${number & 255}`;
      } else await api.create(made);
    }
  });
  await Promise.all([plane.addCrd(SLICE_CRD), plane.addNamespace('kubeslice-system')]);
  await api.createWithStatus(reportingSlice('red', teams, addresses));
  await startInjector(plane);
  await deployBerth(plane, { start: false });
}

async function onCluster(deployments, healthy, work) {
  const plane = await ControlPlane.start({ flags: ['--disable-admission-plugins=ServiceAccount'] });
  try {
    await populate(plane, deployments, healthy);
    return await work(plane);
  } finally {
    await plane.stop();
  }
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
    output,
    requests: proxy.requests.length,
    bytes: [...sockets].reduce((sum, socket) => sum + socket.bytesWritten, 0),
    seconds: userSeconds + systemSeconds,
  };
}

const berth = (plane, ...args) => measure(plane, [process.execPath, MAIN, ...args]);

/** Both commands, in turns. CPU time is noisy, so each keeps its median run. */
async function measureBoth(plane) {
  const runs = { drift: [], status: [] };
  for (let round = 0; round < ROUNDS; round++) {
    runs.drift.push(await berth(plane, 'drift', '-A', '-o', 'json'));
    runs.status.push(await berth(plane, 'status', '-o', 'json'));
  }
  const middle = (all) =>
    all.find(({ seconds }) => seconds === median(all.map((each) => each.seconds)));
  return { drift: middle(runs.drift), status: middle(runs.status) };
}

/** Each build reads an installation of its own version. */
async function compareWith(baseline, plane) {
  const once = async (checkout) => {
    await deployBerth(plane, { start: false, checkout });
    return measure(plane, [process.execPath, mainOf(checkout), 'drift', '-A', '-o', 'json']);
  };
  const { against } = await inTurns(ROUNDS, baseline, once);
  return [
    ...against("Drifted: drift's requests, against the baseline", 'requests'),
    ...against("Drifted: drift's CPU time, against the baseline", 'seconds'),
  ];
}

function verify({ drift, status }, { findings, state, pods }) {
  const found = JSON.parse(drift.output).groups.flatMap((group) => group.findings).length;
  if (found !== findings) throw new Error(`drift gave ${found} findings, and not ${findings}`);
  const { namespaces } = JSON.parse(status.output);
  const counted = namespaces.reduce((sum, { counts }) => sum + (counts[state] ?? 0), 0);
  if (counted !== pods) throw new Error(`status has ${counted} pods as ${state}, and not ${pods}`);
}

const costOf = ({ requests, bytes, seconds }) =>
  `${requests} requests, ${(bytes / 2 ** 20).toFixed(1)} MiB, ${seconds.toFixed(1)} s of CPU`;

function statusFigures(cluster, { drift, status }) {
  const share = (what, field) =>
    atMost(`${cluster}: status's ${what}, as a share of drift's`, status[field] / drift[field], 1);
  return [
    { name: `${cluster}: \`berth status -o json\``, value: costOf(status) },
    share('requests', 'requests'),
    share('bytes', 'bytes'),
    share('CPU time', 'seconds'),
  ];
}

export async function run({ pods: wanted = PODS, baseline }): Promise<BenchResult> {
  const deployments = Math.ceil(Number(wanted) / REPLICAS);
  const pods = deployments * REPLICAS;
  const drifted = await onCluster(deployments, false, async (plane) => ({
    ...(await measureBoth(plane)),
    kubectl: await measure(plane, [tool('kubectl'), 'get', 'pods,deploy,rs', '-A', '-o', 'json']),
    compared: baseline ? await compareWith(baseline, plane) : [],
  }));
  verify(drifted, { findings: deployments + pods, state: 'missed', pods });
  const healthy = await onCluster(deployments, true, async (plane) => ({
    ...(await measureBoth(plane)),
    screen: (await berth(plane, 'status')).output,
  }));
  verify(healthy, { findings: 0, state: 'joined', pods });

  const { drift, kubectl, compared } = drifted;
  const lines = healthy.screen.trimEnd().split('\n').length;
  return {
    title: `\`berth drift -A\` and \`berth status\` on ${pods} pods of ${deployments} Deployments`,
    figures: [
      {
        name: 'Drifted: `berth drift -A -o json`',
        value: costOf(drift),
        target: 'under 100 requests',
        met: drift.requests < 100,
      },
      ...compared,
      { name: 'Drifted: `kubectl get pods,deploy,rs -A -o json`', value: costOf(kubectl) },
      atMost("Drifted: drift's bytes, as a share of kubectl's", drift.bytes / kubectl.bytes, 2),
      atMost(
        "Drifted: drift's CPU time, as a share of kubectl's",
        drift.seconds / kubectl.seconds,
        0.5,
      ),
      ...statusFigures('Drifted', drifted),
      { name: 'Healthy: `berth drift -A -o json`', value: costOf(healthy.drift) },
      ...statusFigures('Healthy', healthy),
      atMost('Healthy: what `berth status` prints', lines, SCREEN_LINES, 'lines'),
    ],
  };
}

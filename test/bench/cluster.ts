/** A live cluster with every feature on, for the scale and soak benchmarks. */
import { Bind } from '../support/bind.js';
import { ControlPlane } from '../support/control-plane.js';
import { deployBerth } from '../support/deployment.js';
import { MetricsApi } from '../support/metrics-api.js';
import { merged, pod, slice, SLICE_CRD, sliceKeys } from '../support/objects.js';
import { inParallel } from '../support/wait.js';
import {
  claim,
  ENRICH,
  ingress,
  largeNode,
  podParts,
  range,
  STORAGE_CLASS,
  team,
  volumeFor,
} from './objects.js';

const PARALLEL = 24;
const UNSCHEDULABLE = {
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
};
const POOLS = range(20).map((index) => ({
  name: `pool-${index}`,
  labels: { pool: `pool-${index}` },
}));

export const pendingPod = (namespace, index) =>
  pod(
    namespace,
    `pending-${index}`,
    merged(podParts(), {
      spec: { nodeSelector: { pool: `pool-${index % 25}` } },
      status: UNSCHEDULABLE,
    }),
  );

/**
 * For each node: 2 namespaces, 6 volumes with claims, and 6 pods, of which one asks for enrichment. For
 * every 5 nodes: an Ingress and an unschedulable pod.
 */
async function populate({ api }, nodes) {
  const each = (count, action) =>
    inParallel(range(count), PARALLEL, (index) => action(index).then(() => {}));
  const teamOf = (index) => `team-${index % (2 * nodes)}`;
  await api.create(STORAGE_CLASS);
  await each(nodes, (index) => api.create(largeNode(index)));
  await each(2 * nodes, (index) => api.create(team(index)));
  await api.createWithStatus(slice('red', range(2 * nodes).map(teamOf)));
  await each(6 * nodes, async (index) =>
    api.create(volumeFor(await api.create(claim(teamOf(index), index)), index)),
  );
  await each(6 * nodes, (index) => {
    const parts = podParts({ claim: `data-${index}`, labels: index % 6 === 0 ? ENRICH : {} });
    return api.create(
      pod(
        teamOf(index),
        `web-${index}`,
        merged(parts, { metadata: sliceKeys('red'), spec: { nodeName: `node-${index % nodes}` } }),
      ),
    );
  });
  await each(nodes / 5, (index) => api.createWithStatus(ingress(teamOf(index), index)));
  await each(nodes / 5, (index) => api.createWithStatus(pendingPod(teamOf(index), index)));
}

/** Resolves with `{plane, deployment, settings}`. No replica is running yet. */
export async function clusterOf(nodes, config = {}) {
  // LimitRanger would list each namespace's LimitRanges, which slows the filling and tells nothing of Berth.
  const flags = ['--disable-admission-plugins=ServiceAccount,LimitRanger'];
  const plane = await ControlPlane.start({ flags });
  try {
    const bind = await Bind.start();
    plane.defer(() => bind.stop());
    await plane.addCrd(SLICE_CRD);
    await plane.addNamespace('kubeslice-system');
    await populate(plane, nodes);
    await MetricsApi.start(plane, () =>
      range(nodes).map((index) => ({
        name: `node-${index}`,
        cpu: `${(index % 50 ? 1000 : 7000) + Math.floor(Math.random() * 500)}m`,
        memory: '9123456Ki',
      })),
    );
    const on = { enabled: true };
    const own = {
      config: {
        selection: { ...on, pools: POOLS },
        nodeMetric: on,
        loadAware: on,
        drift: on,
        ...config,
      },
      values: { nodeMetricCRD: { install: true } },
    };
    const settings = merged(await bind.chartSettings(plane), own);
    const deployment = await deployBerth(plane, { ...settings, start: false });
    return { plane, deployment, settings };
  } catch (error) {
    await plane.stop();
    throw error;
  }
}

import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { crd, merged } from './objects.js';

/** Set it to Cluster API's own CRD file to run against that. */
const REAL_CRD = process.env.MACHINE_DEPLOYMENT_CRD;
const API_VERSION = 'cluster.x-k8s.io/v1beta2';

export function machineDeploymentCrd() {
  if (REAL_CRD) return parse(readFileSync(REAL_CRD, 'utf8'));
  const definition = crd({
    group: 'cluster.x-k8s.io',
    version: 'v1beta2',
    kind: 'MachineDeployment',
    plural: 'machinedeployments',
    namespaced: true,
  });
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  definition.spec.versions[0].subresources.scale = scale;
  return definition;
}

export const targetOf = (name) => ({
  apiVersion: API_VERSION,
  kind: 'MachineDeployment',
  namespace: 'machines',
  name,
});

export function machineDeployment(name, replicas, overrides = {}) {
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'Template', name };
  const spec = { clusterName: 'test', bootstrap: { dataSecretName: name }, infrastructureRef };
  return merged(
    {
      apiVersion: API_VERSION,
      kind: 'MachineDeployment',
      metadata: { namespace: 'machines', name },
      spec: {
        clusterName: 'test',
        replicas,
        selector: { matchLabels: { name } },
        template: { spec },
      },
    },
    overrides,
  );
}

/**
 * Stands in for Cluster API and a cloud, which cannot run here. It turns replicas into Nodes that
 * register at once as not ready, and become usable after a delay.
 */
export class Machines {
  /** The most replicas that each target has had. */
  asked = new Map();
  /** Targets whose nodes do not come until they are taken out of here and `resume` is called. */
  held = new Set();
  #made = new Map();

  /** A pool's `existing` replicas are Nodes that the test makes itself. */
  static async start(plane, pools, delayMs) {
    const machines = Object.assign(new Machines(), { plane, pools, delayMs });
    for (const { name, existing = 0 } of pools) machines.#made.set(name, existing);
    const stop = await plane.api.watch(
      API_VERSION,
      'MachineDeployment',
      'machines',
      (_type, { metadata, spec }) => {
        machines.asked.set(
          metadata.name,
          Math.max(spec.replicas, machines.asked.get(metadata.name) ?? 0),
        );
        machines.resume();
      },
    );
    plane.defer(stop);
    return machines;
  }

  resume() {
    for (const [name, replicas] of this.asked) {
      if (this.held.has(name)) continue;
      for (let index = this.#made.get(name) ?? 0; index < replicas; index++)
        void this.#boot(name, index);
      this.#made.set(name, replicas);
    }
  }

  async #boot(name, index) {
    const { labels, nodeSize, taints = [] } = this.pools.find((pool) => pool.name === name);
    const node = await this.plane.addNode(`${name}-${index}`, {
      metadata: { labels },
      spec: { taints: [...taints, { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }] },
      status: { allocatable: nodeSize },
    });
    const timer = setTimeout(
      () => void this.plane.api.patch(node, { spec: { taints } }),
      this.delayMs,
    );
    this.plane.defer(() => clearTimeout(timer));
  }
}

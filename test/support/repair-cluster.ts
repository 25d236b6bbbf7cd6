import { delimiter, dirname, join } from 'node:path';
import { MAIN, runBerth } from './berth.js';
import { ControlPlane } from './control-plane.js';
import { deployBerth } from './deployment.js';
import { writeBerthCommand } from './guides.js';
import { Mesh } from './mesh.js';
import { merged, operatorOwned, pod, workload } from './objects.js';
import { Child, run } from './processes.js';
import { ReadyPods } from './ready-pods.js';
import { tool } from './tools.js';
import { until } from './wait.js';

const slices = ['red', 'blue'].map((name) => ({ name, namespaceSelector: {} }));
export const CONFIG = { slice: { slices }, enrichment: { enabled: true } };

export const sized = (kind, namespace, name, replicas, spec) =>
  workload(kind, namespace, name, { spec: { replicas, ...spec } });
export const budget = (namespace, app, spec, name = app) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { namespace, name },
  spec: { ...spec, selector: { matchLabels: { app } } },
});
export const statuses = ({ owners }) =>
  Object.fromEntries(owners.map(({ owner, status }) => [owner.name, status]));
export const reportOn = ({ owners }, name) => owners.find(({ owner }) => owner.name === name);
export const notesOf = (result, name) => reportOn(result, name).notes.join(' ');

/** A cluster with the real controller-manager, and a Berth whose slices take any namespace with their label. */
export class RepairCluster {
  static async start({ mesh = false } = {}) {
    const cluster = new RepairCluster();
    const plane = await ControlPlane.start({ controllerManager: true });
    Object.assign(cluster, { plane, api: plane.api });
    await plane.addNode('worker', {
      status: { addresses: [{ type: 'InternalIP', address: '192.0.2.7' }] },
    });
    if (mesh) cluster.mesh = await Mesh.start(plane);
    cluster.deployment = await deployBerth(plane, { config: CONFIG });
    cluster.command = writeBerthCommand(plane);
    return cluster;
  }

  /** Makes a namespace that is on no slice, and waits until `objects` have `count` ready pods in it. A function among them is called. */
  async running(namespace, objects, count) {
    await this.plane.addNamespace(namespace);
    const pods = await ReadyPods.start(this.plane, namespace);
    for (const object of objects)
      await (typeof object === 'function' ? object() : this.api.create(object));
    await until('the pods are ready', async () => {
      const all = await this.api.list('v1', 'Pod', namespace);
      return all.filter(({ status }) => status.phase === 'Running').length === count;
    });
    pods.reset();
    return pods;
  }

  label(namespace, ...labels) {
    return this.plane.kubectl(['label', '--overwrite', 'namespace', namespace, ...labels]);
  }

  /** The command's JSON, with its `exit` status and `stderr`. */
  async berth(args, kubeconfig = this.plane.kubeconfig) {
    const { status, stdout, stderr } = await runBerth([...args, '-o', 'json'], {
      env: { KUBECONFIG: kubeconfig },
    });
    if (stdout === '') throw new Error(stderr);
    return { ...JSON.parse(stdout), exit: status, stderr };
  }

  repair(namespace, ...args) {
    return this.berth(['repair', '-n', namespace, '--yes', ...args]);
  }

  /** Starts `repair --yes`, for a test that acts while it runs. */
  startRepair(namespace, ...args) {
    const child = new Child(process.execPath, [MAIN, 'repair', '-n', namespace, '--yes', ...args], {
      env: { KUBECONFIG: this.plane.kubeconfig },
    });
    this.plane.defer(() => child.kill());
    return child;
  }

  /** Stands in for a custom controller, `thing/NAME`, that has no `scale` and replaces each pod that goes. */
  async startCustomController(namespace, name, replicas) {
    const ownerReferences = [{ ...operatorOwned.metadata.ownerReferences[0], name }];
    const template = {
      metadata: { generateName: `${name}-`, labels: { app: name }, ownerReferences },
    };
    const create = () => this.api.create(merged(pod(namespace, undefined), template));
    const gone = new Set();
    const replace = (type, { metadata }) => {
      const isGoing = type === 'DELETED' || metadata.deletionTimestamp !== undefined;
      if (isGoing && metadata.labels?.app === name && !gone.has(metadata.uid)) {
        gone.add(metadata.uid);
        void create().catch(() => {});
      }
    };
    this.plane.defer(await this.api.watch('v1', 'Pod', namespace, replace));
    for (let count = 0; count < replicas; count++) await create();
  }

  /** Runs a printed command as a user would. */
  shell(command) {
    const env = {
      KUBECONFIG: this.plane.kubeconfig,
      KUBECACHEDIR: join(this.plane.scratch.path, 'cache'),
      PATH: [dirname(this.command), dirname(tool('kubectl')), process.env.PATH].join(delimiter),
    };
    return run('sh', ['-c', command], { env });
  }

  /** A kubeconfig for an account with only these RBAC rules. */
  async userWith(name, rules) {
    const apiVersion = 'rbac.authorization.k8s.io/v1';
    const subject = { kind: 'ServiceAccount', name, namespace: 'default' };
    await this.api.create({
      apiVersion: 'v1',
      kind: subject.kind,
      metadata: { name, namespace: 'default' },
    });
    await this.api.create({ apiVersion, kind: 'ClusterRole', metadata: { name }, rules });
    await this.api.create({
      apiVersion,
      kind: 'ClusterRoleBinding',
      metadata: { name },
      subjects: [subject],
      roleRef: { kind: 'ClusterRole', name },
    });
    return this.plane.kubeconfigFor({ token: await this.plane.tokenFor('default', name) });
  }
}

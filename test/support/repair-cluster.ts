import { delimiter, dirname, join } from 'node:path';
import { runBerth } from './berth.js';
import { ControlPlane } from './control-plane.js';
import { deployBerth } from './deployment.js';
import { run } from './processes.js';
import { ReadyPods } from './ready-pods.js';
import { tool } from './tools.js';
import { until } from './wait.js';

const slices = ['red', 'blue'].map((name) => ({ name, namespaceSelector: {} }));

/** A cluster with the real controller-manager, and a Berth whose slices take any namespace with their label. */
export class RepairCluster {
  static async start() {
    const cluster = new RepairCluster();
    const plane = await ControlPlane.start({ controllerManager: true });
    Object.assign(cluster, { plane, api: plane.api });
    await plane.addNode('worker', {
      status: { addresses: [{ type: 'InternalIP', address: '192.0.2.7' }] },
    });
    cluster.deployment = await deployBerth(plane, {
      config: { slice: { slices }, enrichment: { enabled: true } },
    });
    return cluster;
  }

  /** Makes a namespace that is on no slice, and waits until `objects` have `count` ready pods in it. */
  async running(namespace, objects, count) {
    await this.plane.addNamespace(namespace);
    const pods = await ReadyPods.start(this.plane, namespace);
    for (const object of objects) await this.api.create(object);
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

  /** Runs a printed command as a user would. */
  shell(command) {
    const env = {
      KUBECONFIG: this.plane.kubeconfig,
      KUBECACHEDIR: join(this.plane.scratch.path, 'cache'),
      PATH: dirname(tool('kubectl')) + delimiter + process.env.PATH,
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

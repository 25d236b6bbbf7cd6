import { randomInt } from 'node:crypto';
import { refusalsOf } from './berth.js';
import { CHART, IMAGE } from './chart.js';
import { Forwarder } from './forwarder.js';
import { ref } from './kube-api.js';
import { startPod } from './kubelet.js';
import { merged } from './objects.js';
import { freePort } from './scratch.js';
import { until } from './wait.js';

export const CONFIGURATION = ref(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'berth',
);
export const LATE_CONFIGURATION = { ...CONFIGURATION, metadata: { name: 'zz-berth' } };
export const SECRET = ref('v1', 'Secret', 'berth-certs', 'berth');

/**
 * The unmodified chart, installed by Helm. Each replica listens on a loopback address of its own, and a
 * forwarder listens on the Service's ClusterIP. That needs Linux, which routes all of 127.0.0.0/8.
 */
export class Release {
  deployment = ref('apps/v1', 'Deployment', 'berth', 'berth');
  replicas = [];
  #everStarted = [];

  static async install(plane, values, chart) {
    const release = Object.assign(new Release(), {
      plane,
      values: { ...IMAGE, ports: { service: await freePort() } },
    });
    await release.upgrade(values, chart);
    const { spec } = await plane.api.get(ref('v1', 'Service', 'berth', 'berth'));
    release.forwarder = await Forwarder.start(spec.clusterIP, spec.ports[0].port);
    plane.defer(() => release.close());
    return release;
  }

  upgrade(changes, chart = CHART) {
    this.values = merged(this.values, changes);
    const file = this.plane.scratch.write('values.json', this.values);
    return this.plane.helm([
      'upgrade',
      '--install',
      'berth',
      chart,
      '--namespace=berth',
      '--create-namespace',
      `--values=${file}`,
    ]);
  }

  /** Starts a pod of the Deployment as it is now. It becomes an endpoint once it is ready. */
  async startReplica({ env, ready, image } = {}) {
    const deployment = await this.plane.api.get(this.deployment);
    const berth = await startPod(this.plane, deployment, {
      env,
      ready,
      image,
      args: [`--host=127.${randomInt(1, 255)}.${randomInt(255)}.${randomInt(1, 255)}`],
    });
    this.#everStarted.push(berth);
    this.replicas.push(berth);
    if (ready !== false) this.forwarder.endpoints.add(berth);
    void berth.exited.then(() => this.forwarder.endpoints.delete(berth));
    return berth;
  }

  /** Sends SIGTERM, and removes the endpoint only after `lag` has run. Resolves with the exit status. */
  async stopReplica(berth, lag = async () => {}) {
    berth.signal('SIGTERM');
    await until(
      'the replica is unready',
      async () => berth.status !== undefined || (await berth.probe('/readyz')).status === 503,
    );
    await lag();
    this.forwarder.endpoints.delete(berth);
    this.replicas = this.replicas.filter((other) => other !== berth);
    return berth.exited;
  }

  /**
   * A rolling update with `maxUnavailable: 0`. `overlap` runs while a new replica and an old one are both
   * endpoints. Resolves with the old replicas' exit statuses.
   */
  async roll(lag, { image, overlap } = {}) {
    const statuses = [];
    await this.#reportRollout(0);
    for (const old of [...this.replicas]) {
      await this.startReplica({ image });
      await overlap?.();
      statuses.push(await this.stopReplica(old, lag));
    }
    await this.#reportRollout(this.replicas.length);
    return statuses;
  }

  /** What the Deployment's controller would report, if these processes were its pods. */
  async #reportRollout(updatedReplicas) {
    const { api, controllerManager } = this.plane;
    if (controllerManager) return;
    const { generation } = (await api.get(this.deployment)).metadata;
    const status = {
      observedGeneration: generation,
      replicas: this.replicas.length,
      updatedReplicas,
    };
    await api.patch(this.deployment, { status }, 'status');
  }

  async entries() {
    const selector = { labelSelector: 'app.kubernetes.io/name=berth' };
    const { apiVersion, kind } = CONFIGURATION;
    const configurations = await this.plane.api.list(apiVersion, kind, undefined, selector);
    return configurations.flatMap(({ webhooks = [] }) => webhooks);
  }

  untilPathsAreSecret(options) {
    return until(
      'every path is secret',
      async () =>
        (await this.entries()).every(({ clientConfig }) =>
          /[0-9a-f]{32}$/.test(clientConfig.service.path),
        ),
      options,
    );
  }

  refusals() {
    return refusalsOf(this.#everStarted);
  }

  close() {
    return this.forwarder.close();
  }
}

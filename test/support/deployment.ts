import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { refusalsOf } from './berth.js';
import { issueCertificate } from './certificates.js';
import { renderChart } from './chart.js';
import { Forwarder } from './forwarder.js';
import { startPod } from './kubelet.js';
import { merged } from './objects.js';
import { ROOT } from './scratch.js';

/**
 * Berth as the chart configures it: its configuration file, RBAC and webhook entries. Unlike a real
 * install, the entries point at the open routes of a loopback URL, and no Deployment object is created.
 */
export class Deployment {
  replicas = [];

  constructor(plane, forwarder, certificate) {
    Object.assign(this, { plane, forwarder, certificate });
  }

  /**
   * Renders and applies the chart. Running replicas keep the configuration that they started with.
   * `checkout` is where the chart and the build come from.
   */
  async configure({ config = {}, values = {}, port = this.forwarder.port, checkout = ROOT } = {}) {
    const { api } = this.plane;
    this.checkout = checkout;
    const hasOpenRoutes = readFileSync(join(checkout, 'config.schema.json')).includes('openRoutes');
    const base = {
      config: { shutdownDelaySeconds: 0, ...(hasOpenRoutes && { openRoutes: true }) },
      certs: {
        source: 'existingSecret',
        existingSecret: 'test-tls',
        caBundle: this.certificate.ca,
      },
    };
    const chart = join(checkout, 'helm', 'berth');
    for (const object of await renderChart(
      merged(merged(base, values), { config }),
      'berth',
      chart,
    )) {
      for (const { clientConfig } of object.webhooks ?? []) {
        clientConfig.url = `https://127.0.0.1:${port}${clientConfig.service.path}`;
        delete clientConfig.service;
      }
      if (object.kind === 'Deployment') this.workload = object;
      else if (object.kind === 'CustomResourceDefinition') await this.plane.addCrd(object);
      else await api.apply(object, 'chart');
    }
    await this.plane.webhooksSettled();
  }

  /** Starts a replica. `server` may be an ApiProxy's. It takes traffic from when it is ready until it ends. */
  async start({ args: more = [], ...options } = {}) {
    const args = ['--host=127.0.0.1', '--port=0', '--metrics-port=0', ...more];
    const berth = await startPod(this.plane, this.workload, {
      args,
      image: this.checkout,
      ...options,
    });
    berth.ca = this.certificate.ca;
    this.replicas.push(berth);
    this.forwarder.endpoints.add(berth);
    void berth.exited.then(() => this.forwarder.endpoints.delete(berth));
    return (this.berth = berth);
  }

  refusals() {
    return refusalsOf(this.replicas);
  }
}

/** Resolves with a Deployment whose `berth` is running, unless `start` is false. It ends with the plane. */
export async function deployBerth(
  plane,
  { config, values, checkout, start = true, ...replica } = {},
) {
  const certificate = await issueCertificate();
  const forwarder = await Forwarder.start();
  plane.defer(() => forwarder.close());
  await plane.addNamespace('berth');
  const stringData = { 'tls.crt': certificate.cert, 'tls.key': certificate.key };
  await plane.api.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'test-tls', namespace: 'berth' },
    stringData,
  });
  const deployment = new Deployment(plane, forwarder, certificate);
  await deployment.configure({ config, values, checkout });
  if (start) await deployment.start(replica);
  return deployment;
}

import https from 'node:https';
import { issueCertificate } from './certificates.js';
import { eventually } from './wait.js';

const GROUP_VERSION = 'metrics.k8s.io/v1beta1';
const ROOT_PATH = `/apis/${GROUP_VERSION}`;
const SERVICE = { name: 'metrics-double', namespace: 'default' };

/**
 * Stands in for metrics-server, which needs kubelets. It sits behind the real aggregation layer, so
 * discovery, authentication and RBAC are the API server's own. Like the real one, it never pages.
 */
export class MetricsApi {
  /**
   * Called for each list. Returns `{name, cpu, memory}` for each node, and optionally `labels` and
   * `at`, the time of the sample in milliseconds, which is otherwise now.
   */
  samples = () => [];
  /** While true, a list gets a 503. */
  failing = false;
  /** How many lists it has been asked for. */
  lists = 0;

  /** Resolves once the API server serves it. It ends with the plane. */
  static async start(plane, samples) {
    const double = new MetricsApi();
    const { ca, cert, key } = await issueCertificate({
      hosts: [`${SERVICE.name}.${SERVICE.namespace}.svc`],
    });
    const server = https.createServer({ cert, key }, (request, response) => {
      const [status, body] = double.#answer(request.url.split('?')[0]);
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    plane.defer(() => {
      server.close();
      server.closeAllConnections();
    });

    if (samples) double.samples = samples;
    await register(plane.api, server.address().port, ca);
    await eventually(() => plane.api.request('GET', ROOT_PATH));
    return double;
  }

  #answer(path) {
    if (path === ROOT_PATH) {
      const nodes = { name: 'nodes', kind: 'NodeMetrics', namespaced: false, verbs: ['list'] };
      const list = { apiVersion: 'v1', kind: 'APIResourceList', groupVersion: GROUP_VERSION };
      return [200, { ...list, resources: [nodes] }];
    }
    if (path !== `${ROOT_PATH}/nodes`) return failure(404, 'not found');
    this.lists += 1;
    if (this.failing) return failure(503, 'no metrics to serve');
    const items = this.samples().map(({ name, labels, cpu, memory, at = Date.now() }) => ({
      metadata: { name, labels },
      timestamp: new Date(at).toISOString().replace(/\.\d+/, ''),
      window: '15s',
      usage: { cpu, memory },
    }));
    return [200, { apiVersion: GROUP_VERSION, kind: 'NodeMetricsList', metadata: {}, items }];
  }
}

const failure = (code, message) => [code, { kind: 'Status', status: 'Failure', code, message }];

async function register(api, port, ca) {
  await api.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: SERVICE,
    spec: { type: 'ExternalName', externalName: 'localhost' },
  });
  await api.apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1beta1.metrics.k8s.io' },
    spec: {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      service: { ...SERVICE, port },
      caBundle: btoa(ca),
    },
  });
}

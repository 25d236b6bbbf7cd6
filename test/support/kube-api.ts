import https from 'node:https';
import { createInterface } from 'node:readline';
import { send } from './http.js';

function collectionPath(apiVersion, kind, namespace) {
  const plural = `${kind.toLowerCase()}s`.replace(/ss$/, 'ses').replace(/([^a])ys$/, '$1ies');
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
}

const pathOf = ({ apiVersion, kind, metadata }) =>
  `${collectionPath(apiVersion, kind, metadata.namespace)}/${metadata.name}`;

/** Names an object for `get`, `patch` and `remove`, which also take the object itself. */
export const ref = (apiVersion, kind, name, namespace) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

/** The tests' own client, independent of Berth's. A failure is an Error with a `status`. */
export class KubeApi {
  #options;

  constructor(server, ca, token) {
    this.server = server;
    this.#options = {
      ca,
      agent: new https.Agent({ keepAlive: true }),
      headers: { authorization: `Bearer ${token}` },
    };
  }

  /** The result's non-enumerable `warnings` are what kubectl would print. */
  async request(method, path, body, contentType = 'application/json') {
    const headers = { ...this.#options.headers, 'content-type': contentType };
    const response = await send(this.server + path, {
      ...this.#options,
      method,
      headers,
      body: body && JSON.stringify(body),
    });
    if (response.status >= 300) {
      throw Object.assign(new Error(`${method} ${path}: ${response.status} ${response.text}`), {
        status: response.status,
      });
    }
    if (!response.headers['content-type']?.includes('json')) return response.text;
    return Object.defineProperty(JSON.parse(response.text), 'warnings', {
      value: response.headersDistinct.warning ?? [],
    });
  }

  create(object, { dryRun = false } = {}) {
    const path = collectionPath(object.apiVersion, object.kind, object.metadata.namespace);
    return this.request('POST', path + (dryRun ? '?dryRun=All' : ''), object);
  }

  /** Server-side apply. */
  apply(object, manager = 'test') {
    return this.request(
      'PATCH',
      `${pathOf(object)}?fieldManager=${manager}&force=true`,
      object,
      'application/apply-patch+yaml',
    );
  }

  replace(object) {
    return this.request('PUT', pathOf(object), object);
  }

  /** A merge patch, or a JSON Patch if given an array. */
  patch(object, patch, subresource) {
    const type = Array.isArray(patch) ? 'json-patch' : 'merge-patch';
    return this.request(
      'PATCH',
      pathOf(object) + (subresource ? `/${subresource}` : ''),
      patch,
      `application/${type}+json`,
    );
  }

  /** Creates an object, then writes its `status` through the subresource. */
  async createWithStatus(object) {
    return this.patch(await this.create(object), { status: object.status }, 'status');
  }

  /** Undefined if it is absent. */
  get(object) {
    return this.request('GET', pathOf(object)).catch(undefinedIfAbsent);
  }

  /** `parameters` are those of the API, such as `labelSelector`. */
  async list(apiVersion, kind, namespace, parameters = {}) {
    const { items } = await this.request(
      'GET',
      `${collectionPath(apiVersion, kind, namespace)}?${new URLSearchParams(parameters)}`,
    );
    return items.map((item) => ({ apiVersion, kind, ...item }));
  }

  /** With no grace period, since there is no kubelet to finish a pod. */
  remove(object) {
    return this.request('DELETE', pathOf(object), { gracePeriodSeconds: 0 }).catch(
      undefinedIfAbsent,
    );
  }

  async eventsFor({ kind, metadata }) {
    const fieldSelector = `involvedObject.kind=${kind},involvedObject.name=${metadata.name}`;
    return this.list('v1', 'Event', metadata.namespace ?? 'default', { fieldSelector });
  }

  /** Calls `onEvent(type, object)` for every change from now on. Resolves with a function that stops it. */
  async watch(apiVersion, kind, namespace, onEvent) {
    const path = collectionPath(apiVersion, kind, namespace);
    let { resourceVersion } = (await this.request('GET', `${path}?limit=1`)).metadata;
    let request;
    let stopped = false;
    const open = () =>
      new Promise((resolve, reject) => {
        const url = `${this.server}${path}?watch=true&resourceVersion=${resourceVersion}`;
        request = https.get(url, this.#options, (response) => {
          const lines = createInterface({ input: response }).on('error', () => {});
          lines.on('line', (line) => {
            const { type, object } = JSON.parse(line);
            if (type === 'ERROR') stopped = true;
            else resourceVersion = object.metadata.resourceVersion;
            onEvent(type, object);
          });
          // The API server ends a watch that falls behind in a burst.
          response.on('end', () => stopped || open().catch(() => {}));
          resolve();
        });
        request.on('error', reject);
      });
    await open();
    return () => {
      stopped = true;
      request.destroy();
    };
  }

  close() {
    this.#options.agent.destroy();
  }
}

function undefinedIfAbsent(error) {
  if (error.status !== 404) throw error;
}

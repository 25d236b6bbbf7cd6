/** Doubles for Network Service Mesh's injector and KubeSlice's operator, which need nodes and a hub. */
import { isDeepStrictEqual } from 'node:util';
import { ref } from './kube-api.js';
import { INJECT, INJECTOR, secondsAgo } from './mesh-objects.js';
import { merged, slice, SLICE_CRD, sliceKeys } from './objects.js';
import { startWebhook } from './stand-in-webhook.js';
import { until } from './wait.js';

const SLICE = 'kubeslice.io/slice';
const ADDRESS = 'kubeslice.io/nsmIP';
const NETWORKS = 'networkservicemesh.io';
const { apiVersion: SLICE_API } = slice('', []);

/**
 * The injector's patch. It never looks for an earlier one, so the API server refuses a copy of an injected pod.
 * Its containers run as root, so `restricted` Pod Security refuses every pod.
 */
export function withSidecar(pod) {
  const networks = pod.metadata.annotations?.[NETWORKS];
  if (!networks) return pod;
  const { initContainers = [], containers, volumes = [] } = pod.spec;
  const root = { runAsUser: 0, runAsGroup: 0, runAsNonRoot: false, privileged: false };
  const client = (name) => ({
    name,
    image: `registry.example/${name}:1`,
    env: [{ name: 'NSM_NETWORK_SERVICES', value: networks }],
    securityContext: root,
    volumeMounts: [
      { name: 'spire-agent-socket', mountPath: '/run/spire/sockets', readOnly: true },
      { name: 'nsm-dns-config', mountPath: '/etc/nsm-dns-config' },
    ],
  });
  const sidecar = merged(client('cmd-nsc'), {
    securityContext: { capabilities: { add: ['NET_BIND_SERVICE'] } },
    resources: { requests: { cpu: '5m', memory: '10Mi' } },
  });
  return merged(pod, {
    metadata: { labels: { 'spiffe.io/spiffe-id': 'true' } },
    spec: {
      initContainers: [client('cmd-nsc-init'), ...initContainers],
      containers: [...containers, sidecar],
      volumes: [
        ...volumes,
        { name: 'spire-agent-socket', csi: { driver: 'csi.spiffe.io', readOnly: true } },
        { name: 'nsm-dns-config', emptyDir: {} },
      ],
    },
  });
}

/** The injector alone. While `isDown(namespace)`, it answers nothing, and so every write is refused. */
export function startInjector(plane, isDown = () => false) {
  const except = ['kube-system', 'spire', 'kubeslice-controller'];
  return startWebhook(plane, {
    name: INJECTOR.metadata.name,
    entry: {
      name: INJECTOR.webhooks[0].name,
      namespaceSelector: {
        matchLabels: INJECT,
        matchExpressions: [
          { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: except },
        ],
      },
      rules: [
        {
          apiGroups: ['', 'apps'],
          apiVersions: ['v1'],
          operations: ['CREATE', 'UPDATE'],
          resources: ['pods', 'deployments', 'statefulsets', 'daemonsets', 'replicasets'],
        },
      ],
    },
    mutate(object, _path, { namespace, operation }) {
      if (isDown(namespace)) return undefined;
      return object.kind === 'Pod' && operation === 'CREATE' ? withSidecar(object) : object;
    },
  });
}

/** The injector and the operator. The operator looks after the slices of `setSlice`, and no others. */
export class Mesh {
  isDown = () => false;
  /** Slices that the operator leaves as they are. */
  paused = new Set();
  #slices = new Set();
  #disconnected = new Set();
  #addresses = new Map();
  #last = Promise.resolve();
  #next;

  /** Start it before Berth, which then finds the Slice CRD at once. */
  static async start(plane) {
    const mesh = Object.assign(new Mesh(), { plane, api: plane.api });
    await Promise.all([plane.addCrd(SLICE_CRD), plane.addNamespace('kubeslice-system')]);
    mesh.injector = await startInjector(plane, (namespace) => mesh.isDown(namespace));
    plane.defer(() => mesh.#slices.clear());
    // A pass that fails, as when a webhook is down, is made again at the next change.
    const notice = () => void mesh.reconcile().catch(() => {});
    for (const kind of ['Pod', 'Namespace'])
      plane.defer(await plane.api.watch('v1', kind, undefined, notice));
    return mesh;
  }

  /** Creates or changes a Slice, and resolves when its namespaces are onboarded and offboarded. */
  async setSlice(name, namespaces, sliceConfig) {
    const { status, ...object } = slice(name, namespaces, sliceConfig);
    await this.api.patch(await this.api.apply(object), { status }, 'status');
    this.#slices.add(name);
    await this.reconcile();
  }

  /** `what` is a slice's name, or a pod's `namespace/name`. */
  disconnect(what) {
    this.#disconnected.add(what);
    return this.reconcile();
  }

  reconnect(what) {
    this.#disconnected.delete(what);
    return this.reconcile();
  }

  /** Makes a running pod look as if it had started long ago. */
  age(pod, seconds = 3600) {
    return this.api.patch(pod, { status: { startTime: secondsAgo(seconds) } }, 'status');
  }

  /** Waits until the namespace has exactly `count` pods, all with an address. Resolves with them. */
  untilConnected(namespace, count) {
    return until(`${count} pods of ${namespace} are connected`, async () => {
      const pods = await this.api.list('v1', 'Pod', namespace);
      const isDone = pods.length === count && pods.every((pod) => pod.metadata.labels?.[ADDRESS]);
      return isDone && pods;
    });
  }

  /** Resolves after a pass that began later than this call. Passes never overlap. */
  reconcile() {
    this.#next ??= this.#last.then(() => {
      this.#next = undefined;
      return this.#pass();
    });
    this.#last = this.#next.catch(() => {});
    return this.#next;
  }

  async #pass() {
    // Taken before the lists, in which a slice that is added meanwhile may have no status yet.
    const known = new Set(this.#slices);
    if (known.size === 0) return;
    const [slices, namespaces, pods] = await Promise.all([
      this.api.list(SLICE_API, 'Slice'),
      this.api.list('v1', 'Namespace'),
      this.api.list('v1', 'Pod', undefined, { labelSelector: 'kubeslice.io/pod-type=app' }),
    ]);
    const isOurs = ({ metadata: { name } }) => known.has(name) && !this.paused.has(name);
    for (const each of slices.filter(isOurs)) {
      await this.#labelNamespaces(each, namespaces);
      await this.#reportPods(each, pods);
    }
  }

  async #labelNamespaces({ metadata: { name: own }, status }, namespaces) {
    const listed = status.sliceConfig.namespaceIsolationProfile.applicationNamespaces ?? [];
    const labelled = namespaces
      .filter(({ metadata }) => metadata.labels[SLICE] === own)
      .map(({ metadata }) => metadata.name);
    // One that has the slice's label is skipped, and so never gets the injector's.
    for (const name of listed.filter((each) => !labelled.includes(each))) {
      if (!namespaces.some(({ metadata }) => metadata.name === name))
        await this.plane.addNamespace(name);
      await this.#label(name, { [SLICE]: own, ...INJECT });
    }
    for (const name of labelled.filter((each) => !listed.includes(each)))
      await this.#offboard(name, own);
  }

  #label(namespace, labels) {
    return this.api.patch(ref('v1', 'Namespace', namespace), { metadata: { labels } });
  }

  async #offboard(namespace, own) {
    await this.#label(namespace, { [SLICE]: null, 'kubeslice.io/inject': null });
    for (const pod of await this.api.list('v1', 'Pod', namespace))
      await this.#patchIfThere(pod, { metadata: removalOf(pod.metadata, own) });
    for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet'])
      for (const workload of await this.api.list('apps/v1', kind, namespace)) {
        const template = { metadata: removalOf(workload.spec.template.metadata, own) };
        await this.#patchIfThere(workload, { spec: { template } });
      }
  }

  async #reportPods(object, pods) {
    const own = object.metadata.name;
    const members = pods.filter(
      ({ metadata, status }) =>
        status.phase === 'Running' &&
        metadata.labels[SLICE] === own &&
        metadata.annotations?.['ns.networkservicemesh.io'] === `vl3-service-${own}`,
    );
    const appPods = members.map((pod) => ({
      podName: pod.metadata.name,
      podNamespace: pod.metadata.namespace,
      podIp: pod.status.podIP ?? '',
      nsmIp: this.#addressOf(pod, own),
    }));
    if (!isDeepStrictEqual(appPods, object.status.appPods ?? [])) {
      const status = { appPods, appPodsUpdatedOn: Math.floor(Date.now() / 1000) };
      await this.api.patch(object, { status }, 'status');
    }
    for (const [index, pod] of members.entries())
      if (pod.metadata.labels[ADDRESS] !== appPods[index].nsmIp)
        await this.#patchIfThere(pod, {
          metadata: { labels: { [ADDRESS]: appPods[index].nsmIp } },
        });
  }

  #addressOf({ metadata: { namespace, name, uid }, spec }, own) {
    const networks = spec.containers
      .flatMap(({ env = [] }) => env)
      .find((variable) => variable.name === 'NSM_NETWORK_SERVICES')?.value;
    const isCut = [own, `${namespace}/${name}`].some((what) => this.#disconnected.has(what));
    if (isCut || !networks?.includes(`kernel://vl3-service-${own}/`)) return '';
    const next = this.#addresses.size + 1;
    if (!this.#addresses.has(uid)) this.#addresses.set(uid, `10.1.${next >> 8}.${next & 255}`);
    return this.#addresses.get(uid);
  }

  #patchIfThere(object, patch) {
    return this.api.patch(object, patch).catch((error) => {
      if (error.status !== 404) throw error;
    });
  }
}

/** A merge patch that takes out each key whose value is exactly the slice's, so a longer list of networks stays. */
function removalOf(metadata, own) {
  const removals = Object.entries(sliceKeys(own)).map(([field, keys]) => {
    const exact = Object.keys(keys).filter((key) => metadata[field]?.[key] === keys[key]);
    return [field, Object.fromEntries(exact.map((key) => [key, null]))];
  });
  return Object.fromEntries(removals);
}

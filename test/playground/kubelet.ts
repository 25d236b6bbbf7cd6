import { startPod } from '../support/kubelet.js';

const ON_LOOPBACK = ['--host=127.0.0.1', '--port=0', '--metrics-port=0'];
const isBerth = ({ metadata, spec }) =>
  metadata.labels?.['app.kubernetes.io/name'] === 'berth' &&
  spec.containers[0].args?.[0] === 'serve';

/** Stands in for the kubelet of every node. Berth's pods run as processes, and the others only report that they run. */
export class Kubelet {
  /** By uid: a promise of the pod's process, if it has one. */
  #started = new Map();
  #addresses = 0;

  /** Berth's ready replicas are kept in `endpoints`. */
  static async start(plane, endpoints) {
    const kubelet = Object.assign(new Kubelet(), { plane, endpoints });
    plane.defer(
      await plane.api.watch('v1', 'Pod', undefined, (type, pod) => kubelet.#notice(type, pod)),
    );
  }

  #notice(type, pod) {
    if (!pod.spec?.nodeName) return;
    const { namespace, name, uid, deletionTimestamp } = pod.metadata;
    const complain = (error) => {
      if (error.status !== 404) console.error(`Pod ${namespace}/${name}: ${error.message}`);
    };
    if (type === 'DELETED' || deletionTimestamp) this.#stop(pod).catch(complain);
    else if (!this.#started.has(uid)) this.#started.set(uid, this.#start(pod, complain));
  }

  async #start(pod, complain) {
    try {
      if (!isBerth(pod)) return void (await this.#report(pod));
      const berth = await this.#run(pod);
      this.#serve(pod, berth).catch((error) => berth.isStopping || complain(error));
      return berth;
    } catch (error) {
      complain(error);
    }
  }

  #run(pod) {
    // The process gets a kubeconfig in place of the account's projected volume.
    const [container] = pod.spec.containers;
    const volumeMounts = container.volumeMounts.filter(
      ({ name }) => !name.startsWith('kube-api-access-'),
    );
    const spec = { ...pod.spec, containers: [{ ...container, volumeMounts }] };
    const owner = { metadata: pod.metadata, spec: { template: { spec } } };
    return startPod(this.plane, owner, { args: ON_LOOPBACK, ready: false });
  }

  async #serve(pod, berth) {
    await berth.ready();
    if (berth.isStopping) return;
    if (berth.port) this.endpoints.add(berth);
    await this.#report(pod);
    await berth.exited;
    this.endpoints.delete(berth);
  }

  #report(pod) {
    // An EndpointSlice may not hold a loopback address. This range is for documentation, and nothing dials it.
    const podIP = `198.51.100.${(this.#addresses++ % 254) + 1}`;
    const startTime = new Date().toISOString();
    const containerStatuses = pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: image,
      ready: true,
      restartCount: 0,
      state: { running: { startedAt: startTime } },
    }));
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: startTime }];
    const status = { phase: 'Running', podIP, startTime, conditions, containerStatuses };
    return this.plane.api.patch(pod, { metadata: { uid: pod.metadata.uid }, status }, 'status');
  }

  async #stop({ metadata: { namespace, name, uid } }) {
    const started = this.#started.get(uid);
    if (started === 'stopping') return;
    this.#started.set(uid, 'stopping');
    const berth = await started;
    if (berth) {
      berth.isStopping = true;
      this.endpoints.delete(berth);
      await berth.stop();
    }
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    await this.plane.api.request('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`, options);
  }
}

export const isReady = ({ status }) =>
  status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') === true;

/**
 * Stands in for the kubelet in rollouts: it marks each new pod of a namespace Running and Ready, unless
 * `holds` says otherwise, finishes those that are deleted, and keeps what a test of restarts needs to know.
 */
export class ReadyPods {
  /** Every pod that was created, in order. */
  created = [];
  /** By `app` label: the fewest that were ready since `reset`. */
  fewestReady = {};
  holds = () => false;
  /** The node whose kubelet is gone. */
  deadNode = 'dead';
  #held = [];
  #ready = new Map();

  static async start(plane, namespace) {
    const pods = Object.assign(new ReadyPods(), { api: plane.api });
    plane.defer(
      await plane.api.watch('v1', 'Pod', namespace, (type, pod) => pods.#notice(type, pod)),
    );
    return pods;
  }

  reset() {
    Object.assign(this, { created: [], fewestReady: {} });
  }

  /** Starts the pods that were held, and holds no more. */
  release() {
    this.holds = () => false;
    for (const pod of this.#held.splice(0)) this.#start(pod);
  }

  #notice(type, pod) {
    const { uid, labels, deletionTimestamp } = pod.metadata;
    if (type === 'ADDED') {
      this.created.push(pod);
      if (this.holds(pod)) this.#held.push(pod);
      else this.#start(pod);
    }
    const isLeaving = type === 'DELETED' || deletionTimestamp !== undefined;
    if (type === 'MODIFIED' && pod.metadata.deletionGracePeriodSeconds > 0) this.#finish(pod);
    if (!isLeaving) {
      if (isReady(pod)) this.#ready.set(uid, labels?.app);
      else this.#ready.delete(uid);
    } else if (this.#ready.delete(uid)) {
      const ready = [...this.#ready.values()].filter((app) => app === labels?.app).length;
      this.fewestReady[labels?.app] = Math.min(this.fewestReady[labels?.app] ?? ready, ready);
    }
  }

  /** As when its probe fails. */
  makeUnready(pod) {
    const conditions = [{ type: 'Ready', status: 'False' }];
    return this.api.patch(pod, { status: { phase: 'Running', conditions } }, 'status');
  }

  #finish({ metadata: { namespace, name, uid }, spec }) {
    if (spec.nodeName === this.deadNode) return;
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    void this.api
      .request('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`, options)
      .catch(() => {});
  }

  #start(pod) {
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    // The pod may be gone by now.
    void this.api
      .patch(pod, { metadata: { uid: pod.metadata.uid }, status }, 'status')
      .catch(() => {});
  }
}

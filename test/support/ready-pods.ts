/**
 * Stands in for the kubelet in rollouts: it marks each new pod of a namespace Running and Ready, unless
 * `holds` says otherwise, and keeps what a test of restarts needs to know.
 */
export class ReadyPods {
  /** Every pod that was created, in order. */
  created = [];
  /** By `app` label: the fewest that were ready since `reset`. */
  fewestReady = {};
  holds = () => false;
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
    if (type !== 'DELETED' && !deletionTimestamp) {
      if (pod.status.phase === 'Running') this.#ready.set(uid, labels?.app);
    } else if (this.#ready.delete(uid)) {
      const ready = [...this.#ready.values()].filter((app) => app === labels?.app).length;
      this.fewestReady[labels?.app] = Math.min(this.fewestReady[labels?.app] ?? ready, ready);
    }
  }

  #start(pod) {
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    // The pod may be gone by now.
    void this.api
      .patch(pod, { metadata: { uid: pod.metadata.uid }, status }, 'status')
      .catch(() => {});
  }
}

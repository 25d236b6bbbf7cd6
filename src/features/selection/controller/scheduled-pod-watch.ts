import type { Watched } from '../../../cluster/live.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { parseKey } from '../../../kube/metadata.js';
import { MultiMap } from '../../../runtime/multimap.js';
import { childController } from '../../../runtime/signals.js';
import { scheduledPodSource, type ScheduledPod } from '../pods/scheduled-pods.js';

/** Watches a namespace's scheduled pods only while one of its pending pods has a hard spread constraint. */
export class ScheduledPodWatch {
  readonly #context: ControllerContext;
  readonly #onChange: (namespace: string) => void;
  readonly #waiting = new MultiMap<string>();
  readonly #caches = new Map<string, { cache: Watched<ScheduledPod>; stop: AbortController }>();

  /** `onChange` is also called when a cache has loaded. */
  constructor(context: ControllerContext, onChange: (namespace: string) => void) {
    this.#context = context;
    this.#onChange = onChange;
  }

  /** The pending pods that hold the namespace's cache open. */
  waitingIn(namespace: string): Iterable<string> {
    return this.#waiting.get(namespace);
  }

  /** Undefined until the cache has loaded, and while it is out of date. */
  acquire(pod: string): readonly ScheduledPod[] | undefined {
    const { namespace = '' } = parseKey(pod);
    this.#waiting.add(namespace, pod);
    const cache = this.#caches.get(namespace)?.cache ?? this.#open(namespace);
    return cache.state() === 'current' ? cache.list() : undefined;
  }

  release(pod: string): void {
    const { namespace = '' } = parseKey(pod);
    this.#waiting.delete(namespace, pod);
    if (this.#waiting.get(namespace).size > 0) return;
    this.#caches.get(namespace)?.stop.abort();
    this.#caches.delete(namespace);
  }

  #open(namespace: string): Watched<ScheduledPod> {
    const stop = childController(this.#context.signal);
    const cache = this.#context.watchUntil(scheduledPodSource(namespace), stop.signal);
    this.#caches.set(namespace, { cache, stop });
    cache.onChange(() => this.#onChange(namespace));
    void cache.synced.then(() => this.#onChange(namespace));
    return cache;
  }
}

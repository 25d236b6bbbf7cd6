import { setTimeout } from 'node:timers/promises';
import { merged, pod } from './objects.js';
import { until } from './wait.js';

const NAME = { metadata: { generateName: 'stream-' } };
const MAX_PODS = 20_000;
/** The pace of the load. Nothing waits on it. */
const INTERVAL_MS = 25;

/** Creates pods one after another, and notes each that fails or is not injected. */
export class PodStream {
  problems = [];
  /** Runs between two creates, when no review is in flight. */
  beforeEach = () => {};
  #count = 0;
  #stopped = false;
  #running;

  /** `overrides` go into each pod. */
  constructor(api, namespace, slice, overrides = {}) {
    this.#running = this.#run(api, namespace, slice, overrides);
  }

  async #run(api, namespace, slice, overrides) {
    for (; !this.#stopped && this.#count < MAX_PODS; this.#count++) {
      this.beforeEach();
      await setTimeout(INTERVAL_MS);
      try {
        const { metadata } = await api.create(merged(pod(namespace, undefined, overrides), NAME));
        if (metadata.labels?.['kubeslice.io/slice'] !== slice)
          this.problems.push(`${metadata.name} was missed`);
      } catch (error) {
        this.problems.push(error.message);
      }
    }
  }

  more(count) {
    const target = this.#count + count;
    return until(`${count} more pods are created`, () => this.#count >= target);
  }

  stop() {
    this.#stopped = true;
    return this.#running;
  }
}

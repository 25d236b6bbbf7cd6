import { setImmediate } from 'node:timers/promises';

/** Background work shares the event loop with admission, so it runs in slices this short. */
const SLICE_MS = 8;

/** Call `await pacer.breathe()` in every turn of a long loop. Most calls return at once. */
export class Pacer {
  #sliceStart = performance.now();

  async breathe(): Promise<void> {
    if (performance.now() - this.#sliceStart < SLICE_MS) return;
    await setImmediate();
    this.#sliceStart = performance.now();
  }
}

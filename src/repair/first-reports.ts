import type { ObservedOwner } from '../drift/observe.js';
import type { ScannedObject } from '../drift/scan.js';
import { hasMesh, type Mesh } from '../features/slice/mesh/chain.js';

/** KubeSlice's operator makes a pass every 10 s. */
const OPERATOR_PASS_MS = 15_000;

/**
 * A Slice lists no pods until the operator's first pass after one has started. Until then its pods are
 * `injected`, just as where nothing will ever report. So a run gives each such Slice one pass to begin.
 */
export class FirstReports {
  readonly #dueAt = new Map<string, number>();

  /** The owner, with each pod whose report may still come as `joining`. */
  awaitedIn(observed: ObservedOwner, mesh: Mesh, now: number): ObservedOwner {
    const awaited = (pod: ScannedObject): ScannedObject => {
      const { state, slice = '' } = pod.slice ?? {};
      if (state !== 'injected' || !mesh.statuses?.has(slice) || !hasMesh(mesh, slice)) return pod;
      const dueAt = this.#dueAt.get(slice) ?? now + OPERATOR_PASS_MS;
      this.#dueAt.set(slice, dueAt);
      return now < dueAt ? { ...pod, slice: { state: 'joining', slice }, since: Infinity } : pod;
    };
    return { ...observed, pods: observed.pods.map(awaited) };
  }
}

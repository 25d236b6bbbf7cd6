import type { ObservedOwner } from '../drift/observe.js';
import type { ScannedObject } from '../drift/scan.js';
import { hasMesh, type Mesh } from '../features/slice/mesh/chain.js';

/** KubeSlice's operator makes a pass every 10 s. */
const OPERATOR_PASS_MS = 15_000;

/**
 * What a run has seen of each Slice's addresses.
 *
 * A Slice lists no pods until the operator's first pass after one has started. Until then its pods are
 * `injected`, just as where nothing will ever report. So a run gives each such Slice one pass to begin.
 */
export class FirstReports {
  readonly #dueAt = new Map<string, number>();
  /** The pods that had their addresses before the run, which proves nothing of a new one. */
  readonly #joinedBefore: ReadonlySet<string>;
  /** The slices that have given a pod its address in this run, or that report none at all. */
  readonly #settled = new Set<string>();

  constructor(owners: readonly ObservedOwner[]) {
    const joined = owners.flatMap(({ pods }) => pods.filter(isJoined));
    this.#joinedBefore = new Set(joined.map(({ uid }) => uid));
  }

  /** The owner, with each pod whose report may still come as `joining`. `slice` is that of its namespace. */
  awaitedIn(observed: ObservedOwner, mesh: Mesh, now: number, slice = ''): ObservedOwner {
    if (!mesh.statuses?.has(slice) || !hasMesh(mesh, slice)) return observed;
    const awaited = (pod: ScannedObject): ScannedObject => {
      if (isJoined(pod) && !this.#joinedBefore.has(pod.uid)) this.#settled.add(slice);
      if (pod.slice?.state !== 'injected') return pod;
      const dueAt = this.#dueAt.get(slice) ?? now + OPERATOR_PASS_MS;
      this.#dueAt.set(slice, dueAt);
      if (now < dueAt) return { ...pod, slice: { state: 'joining', slice }, since: Infinity };
      this.#settled.add(slice);
      return pod;
    };
    const pods = observed.pods.map(awaited);
    return { ...observed, pods, awaitsFirstAddress: !this.#settled.has(slice) };
  }
}

function isJoined({ slice }: ScannedObject): boolean {
  return slice?.state === 'joined';
}

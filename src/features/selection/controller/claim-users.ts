import type { ControllerContext } from '../../../controller/controller.js';
import { parseKey } from '../../../kube/metadata.js';
import { scheduledPodSource } from '../pods/scheduled-pods.js';

/**
 * Which claims a namespace's scheduled pods use, for pods with a ReadWriteOncePod claim. It lists the
 * pods and keeps only the claims' names, so that this rare case needs no cache of pods.
 */
export class ClaimUsers {
  readonly #context: ControllerContext;
  readonly #byNamespace = new Map<string, Promise<ReadonlySet<string>>>();
  #askers = new Set<string>();

  constructor(context: ControllerContext) {
    this.#context = context;
  }

  read(pod: string): Promise<ReadonlySet<string>> {
    const { namespace = '' } = parseKey(pod);
    this.#askers.add(pod);
    const claims = this.#byNamespace.get(namespace) ?? this.#list(namespace);
    this.#byNamespace.set(namespace, claims);
    return claims;
  }

  /** Forgets every answer, a failure included, and returns the pods that were given one. */
  expire(): Iterable<string> {
    const askers = this.#askers;
    this.#askers = new Set();
    this.#byNamespace.clear();
    return askers;
  }

  async #list(namespace: string): Promise<ReadonlySet<string>> {
    const { client, signal } = this.#context;
    const source = scheduledPodSource(namespace);
    const claims = new Set<string>();
    for await (const { items } of client.pages(source, { signal }))
      for (const claim of items.flatMap((raw) => source.trim(raw).claims)) claims.add(claim);
    return claims;
  }
}

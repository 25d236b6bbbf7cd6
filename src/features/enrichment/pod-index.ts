import { parseKey } from '../../kube/metadata.js';
import { MultiMap } from '../../runtime/multimap.js';
import type { LabelledPod } from './pods.js';

/** One cache's scheduled pods by node and by namespace, so that a change to either costs only its own pods. */
export class PodIndex {
  readonly #byNode = new MultiMap<string>();
  readonly #byNamespace = new MultiMap<string>();

  update(key: string, after: LabelledPod | undefined, before?: LabelledPod): void {
    const { namespace = '' } = parseKey(key);
    if (before?.nodeName) {
      this.#byNode.delete(before.nodeName, key);
      this.#byNamespace.delete(namespace, key);
    }
    if (after?.nodeName) {
      this.#byNode.add(after.nodeName, key);
      this.#byNamespace.add(namespace, key);
    }
  }

  onNode(name: string): Iterable<string> {
    return this.#byNode.get(name);
  }

  inNamespace(name: string): Iterable<string> {
    return this.#byNamespace.get(name);
  }
}

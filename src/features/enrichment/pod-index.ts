import { parseKey } from '../../kube/metadata.js';
import type { LabelledPod } from './pods.js';

type Groups = Map<string, Set<string>>;

/** One cache's scheduled pods by node and by namespace, so that a change to either costs only its own pods. */
export class PodIndex {
  readonly #byNode: Groups = new Map();
  readonly #byNamespace: Groups = new Map();

  update(key: string, after: LabelledPod | undefined, before?: LabelledPod): void {
    const { namespace = '' } = parseKey(key);
    if (before?.nodeName) {
      leave(this.#byNode, before.nodeName, key);
      leave(this.#byNamespace, namespace, key);
    }
    if (after?.nodeName) {
      join(this.#byNode, after.nodeName, key);
      join(this.#byNamespace, namespace, key);
    }
  }

  onNode(name: string): Iterable<string> {
    return this.#byNode.get(name) ?? [];
  }

  inNamespace(name: string): Iterable<string> {
    return this.#byNamespace.get(name) ?? [];
  }
}

function join(groups: Groups, group: string, key: string): void {
  groups.set(group, (groups.get(group) ?? new Set<string>()).add(key));
}

function leave(groups: Groups, group: string, key: string): void {
  const keys = groups.get(group);
  keys?.delete(key);
  if (keys?.size === 0) groups.delete(group);
}

import type { Reader, Source } from '../../cluster/source.js';
import { formatKey } from '../../kube/metadata.js';

const WHOLE_LIST = '*';

/** Which pods were decided from which objects, so that a change wakes those pods and no others. */
export class Dependencies {
  readonly #podsByObject = new Map<string, Set<string>>();
  readonly #objectsByPod = new Map<string, Set<string>>();

  /** Replaces the pod's dependencies with whatever is read through the result, found or not. */
  track(pod: string, reader: Reader): Reader {
    this.forget(pod);
    return {
      get: (source, key, confirmIf) => {
        this.#add(pod, idOf(source, formatKey(key)));
        return reader.get(source, key, confirmIf);
      },
      list: (source) => {
        this.#add(pod, idOf(source, WHOLE_LIST));
        return reader.list(source);
      },
    };
  }

  podsThatRead(source: Source<unknown>, key: string): string[] {
    return [key, WHOLE_LIST].flatMap((read) => [
      ...(this.#podsByObject.get(idOf(source, read)) ?? []),
    ]);
  }

  forget(pod: string): void {
    for (const object of this.#objectsByPod.get(pod) ?? []) {
      const pods = this.#podsByObject.get(object);
      pods?.delete(pod);
      if (pods?.size === 0) this.#podsByObject.delete(object);
    }
    this.#objectsByPod.delete(pod);
  }

  #add(pod: string, object: string): void {
    this.#podsByObject.set(object, (this.#podsByObject.get(object) ?? new Set<string>()).add(pod));
    this.#objectsByPod.set(pod, (this.#objectsByPod.get(pod) ?? new Set<string>()).add(object));
  }
}

function idOf(source: Source<unknown>, key: string): string {
  return `${source.name} ${key}`;
}

import type { Reader, Source } from '../../../cluster/source.js';
import { formatKey } from '../../../kube/metadata.js';
import { MultiMap } from '../../../runtime/multimap.js';

const WHOLE_LIST = '*';

/** Which pods were decided from which objects, so that a change wakes those pods and no others. */
export class Dependencies {
  readonly #podsByObject = new MultiMap<string>();
  readonly #objectsByPod = new MultiMap<string>();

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
    return [key, WHOLE_LIST].flatMap((read) => [...this.#podsByObject.get(idOf(source, read))]);
  }

  forget(pod: string): void {
    for (const object of this.#objectsByPod.get(pod)) {
      this.#podsByObject.delete(object, pod);
      this.#objectsByPod.delete(pod, object);
    }
  }

  #add(pod: string, object: string): void {
    this.#podsByObject.add(object, pod);
    this.#objectsByPod.add(pod, object);
  }
}

function idOf(source: Source<unknown>, key: string): string {
  return `${source.name} ${key}`;
}

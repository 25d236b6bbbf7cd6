import type * as api from '@kubernetes/client-node';
import type { Source } from '../../../cluster/source.js';
import { SERVICE_NAME_LABEL } from '../../../kube/label-keys.js';
import { formatKey, identityOf, labelOf } from '../../../kube/metadata.js';
import { endpointSlices } from '../../../kube/resources.js';
import { asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { MultiMap } from '../../../runtime/multimap.js';
import type { Cache } from './watcher.js';

export interface EndpointSliceFacts {
  /** As `namespace/name`. */
  readonly service: string;
  /** Those with a ready endpoint. */
  readonly nodes: readonly string[];
}

export const endpointSliceSource: Source<EndpointSliceFacts> = {
  name: 'dns-endpoint-slices',
  resource: endpointSlices,
  labels: [
    { key: SERVICE_NAME_LABEL, operator: 'Exists' },
    { key: 'service.kubernetes.io/headless', operator: 'DoesNotExist' },
  ],
  trim(raw: Unchecked<api.V1EndpointSlice>) {
    // The API defines an absent condition as ready.
    const nodes = itemsOf(raw.endpoints).flatMap(({ conditions, nodeName }) =>
      conditions?.ready === false ? [] : (asString(nodeName) ?? []),
    );
    const service = formatKey({ ...identityOf(raw), name: labelOf(raw, SERVICE_NAME_LABEL) ?? '' });
    return { service, nodes: [...new Set(nodes)].sort() };
  },
};

/** The nodes on which each Service has a ready endpoint. */
export class ReadyEndpoints {
  readonly #cache: Cache<EndpointSliceFacts>;
  readonly #slicesByService = new MultiMap<string>();

  constructor(cache: Cache<EndpointSliceFacts>) {
    this.#cache = cache;
  }

  async start(onChange: (service: string) => void): Promise<void> {
    this.#cache.onChange((key, after, before) => {
      if (before) this.#slicesByService.delete(before.service, key);
      if (after) this.#slicesByService.add(after.service, key);
      for (const slice of [before, after]) if (slice) onChange(slice.service);
    });
    for (const key of this.#cache.keys()) {
      const slice = this.#cache.get(key);
      if (slice) this.#slicesByService.add(slice.service, key);
      await yieldToEventLoop();
    }
  }

  nodesOf(service: string): string[] {
    const slices = [...this.#slicesByService.get(service)];
    return [...new Set(slices.flatMap((key) => this.#cache.get(key)?.nodes ?? []))];
  }
}

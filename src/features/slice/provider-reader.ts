import { namespaceSource } from '../../cluster/namespaces.js';
import type { Reader } from '../../cluster/source.js';
import type { SliceInfoProvider } from './provider.js';

/** Lets the engine read namespaces from a library user's provider. It holds nothing else. */
export function providerReader(provider: SliceInfoProvider): Reader {
  return {
    list: () => Promise.resolve([]),
    async get(source, { name }) {
      if (source !== namespaceSource) return undefined;
      const labels = await provider.getNamespaceLabels(name);
      return labels === undefined ? undefined : source.trim({ metadata: { name, labels } });
    },
  };
}

import type { StringMap } from '../kube/json.js';
import { NAMESPACE_NAME_LABEL } from '../kube/label-keys.js';
import { namespaces } from '../kube/resources.js';
import { asString, asStringMap } from '../kube/unchecked.js';
import type { Source } from './source.js';

export interface NamespaceFacts {
  readonly name: string;
  readonly labels: StringMap;
  /** Only Berth's own. */
  readonly annotations?: StringMap;
}

export const namespaceSource: Source<NamespaceFacts> = {
  name: 'namespaces',
  resource: namespaces,
  metadataOnly: true,
  gatesReadiness: true,
  trim(raw) {
    const name = asString(raw.metadata?.name) ?? '';
    // The API server sets this label, so a hand-written state file lacks it.
    const labels = { ...asStringMap(raw.metadata?.labels), [NAMESPACE_NAME_LABEL]: name };
    const annotations = asStringMap(raw.metadata?.annotations, (key) =>
      key.startsWith('berth.dev/'),
    );
    return { name, labels, annotations };
  },
};

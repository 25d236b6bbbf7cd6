import { selects, type Reader, type Source } from '../cluster/source.js';
import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { splitApiVersion } from '../kube/resources.js';
import { asObject, asString, asStringMap } from '../kube/unchecked.js';
import { applyEdits, set, type Patched } from './patch.js';
import { targetOf, type AdmissionRequest } from './request.js';

/** For inspection: the request that the API server would send on creating `object`. */
export function creationOf(object: KubeObject, defaultNamespace: string): AdmissionRequest {
  const kind = asString(object.kind) ?? '';
  const { group } = splitApiVersion(asString(object.apiVersion) ?? '');
  const namespace = identityOf(object).namespace || defaultNamespace;
  const target = targetOf(group, kind);
  return { purpose: 'inspection', kind, target, operation: 'CREATE', namespace, object };
}

/** The scheduler's request to put a pod on a node, and the state in which that pod has been stored. */
export function bindingOf(
  pod: AdmissionRequest,
  node: string,
  reader: Reader,
): { request: AdmissionRequest; reader: Reader } {
  const { namespace, object } = pod;
  const name = identityOf(object).name || `${asString(object.metadata?.generateName) ?? ''}preview`;
  const binding = {
    apiVersion: 'v1',
    kind: 'Binding',
    metadata: { name, namespace },
    target: { kind: 'Node', name: node },
  };
  const stored = { ...object, metadata: { ...asObject(object.metadata), name, namespace } };
  return { request: creationOf(binding, namespace), reader: alsoHolding(reader, [stored]) };
}

/** The API server copies a Binding's annotations to its pod. */
export function bind(pod: KubeObject, binding: KubeObject): Patched {
  const annotations = Object.entries(asStringMap(binding.metadata?.annotations));
  return applyEdits(
    pod,
    annotations.map(([key, value]) => set(['metadata', 'annotations', key], value)),
  );
}

/** A reader whose `get` finds a few more objects. Lists are left alone, so what hooks memoise still holds. */
export function alsoHolding(reader: Reader, objects: readonly KubeObject[]): Reader {
  return {
    list: (source) => reader.list(source),
    async get<T>(source: Source<T>, key: Key) {
      const held = objects.find(
        (object) =>
          object.kind === source.resource.kind && formatKey(identityOf(object)) === formatKey(key),
      );
      if (held === undefined) return reader.get(source, key);
      return selects(source, held) ? source.trim(held) : undefined;
    },
  };
}

import type { KubernetesObject } from '@kubernetes/client-node';
import { namespaceSource } from '../../cluster/namespaces.js';
import type { Reader, Source } from '../../cluster/source.js';
import type { StringMap } from '../../kube/json.js';
import { matchesLabels, readLabelSelector, type LabelSelector } from '../../kube/label-selector.js';
import { namespacedResource } from '../../kube/resources.js';
import { asObject, asString, asStrings, type Unchecked } from '../../kube/unchecked.js';
import type { SliceLookup } from './provider.js';

const SLICE_NAMESPACE = 'kubeslice-system';

/** The fields of KubeSlice's Slice that Berth reads. */
interface SliceShape extends KubernetesObject {
  status: {
    sliceConfig: {
      sliceOverlayNetworkDeploymentMode: string;
      namespaceIsolationProfile: { applicationNamespaces: string[] };
    };
  };
}

export interface SliceFacts {
  /** Undefined until KubeSlice's operator has filled in the status. */
  readonly overlay: string | undefined;
  /** An object used as a set, because a cache holds plain data and a slice may list thousands. */
  readonly namespaces: Readonly<Record<string, true>>;
  /** Only a configured slice can have one. */
  readonly selector?: LabelSelector | undefined;
}

/** Whether a slice lists or selects a namespace. */
export function takesNamespace(
  { namespaces, selector }: SliceFacts,
  name: string,
  labels: StringMap | undefined,
): boolean {
  return (
    Object.hasOwn(namespaces, name) || (selector !== undefined && matchesLabels(selector, labels))
  );
}

export function sliceFacts(overlay: string | undefined, names: readonly string[]): SliceFacts {
  return { overlay, namespaces: Object.fromEntries(names.map((name) => [name, true])) };
}

/** An item of `slice.slices`. */
export interface ConfiguredSlice {
  readonly name: string;
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: Parameters<typeof readLabelSelector>[0];
}

export function configuredSlicesOf(slices: readonly ConfiguredSlice[]): Map<string, SliceFacts> {
  return new Map(
    slices.map(({ name, namespaces, namespaceSelector: selector }) => [
      name,
      {
        ...sliceFacts('', namespaces),
        selector: selector ? readLabelSelector(selector) : undefined,
      },
    ]),
  );
}

export const sliceSource: Source<SliceFacts> = {
  name: 'slices',
  resource: namespacedResource('networking.kubeslice.io/v1beta1', 'Slice', 'slices'),
  namespace: SLICE_NAMESPACE,
  gatesReadiness: true,
  trim(slice: Unchecked<SliceShape>) {
    const config = asObject(slice.status?.sliceConfig);
    return sliceFacts(
      config && (asString(config.sliceOverlayNetworkDeploymentMode) ?? ''),
      asStrings(config?.namespaceIsolationProfile?.applicationNamespaces),
    );
  },
};

/** Answers one request from the configured slices, and then from the cluster. */
export class ClusterSlices implements SliceLookup {
  readonly #configured: ReadonlyMap<string, SliceFacts>;
  readonly #reader: Reader;

  constructor(configured: ReadonlyMap<string, SliceFacts>, reader: Reader) {
    this.#configured = configured;
    this.#reader = reader;
  }

  async getSliceOverlayNetworkType(name: string): Promise<string | undefined> {
    return (await this.#slice(name))?.overlay;
  }

  async sliceAppNamespaceConfigured(name: string, namespace: string): Promise<boolean> {
    const slice = await this.#slice(name);
    const facts = slice?.selector && (await this.#reader.get(namespaceSource, { name: namespace }));
    return slice !== undefined && takesNamespace(slice, namespace, facts?.labels);
  }

  #slice(name: string): SliceFacts | Promise<SliceFacts | undefined> {
    return (
      this.#configured.get(name) ??
      this.#reader.get(sliceSource, { namespace: SLICE_NAMESPACE, name })
    );
  }
}

import { namespaceSource } from '../../cluster/namespaces.js';
import type { Reader, Source } from '../../cluster/source.js';
import { objectAt, stringAt, stringsAt, type StringMap } from '../../kube/json.js';
import { namespacedResource } from '../../kube/resources.js';
import type { SliceInfoProvider } from './provider.js';

const SLICE_NAMESPACE = 'kubeslice-system';

export interface SliceFacts {
  /** Undefined until KubeSlice's operator has filled in the status. */
  readonly overlay: string | undefined;
  /** A set, as plain data. A slice may list thousands, and every review asks. */
  readonly namespaces: Readonly<Record<string, true>>;
}

export function sliceFacts(overlay: string | undefined, names: readonly string[]): SliceFacts {
  return { overlay, namespaces: Object.fromEntries(names.map((name) => [name, true])) };
}

export const sliceSource: Source<SliceFacts> = {
  name: 'slices',
  resource: namespacedResource('networking.kubeslice.io/v1beta1', 'Slice', 'slices'),
  namespace: SLICE_NAMESPACE,
  gatesReadiness: true,
  trim(raw) {
    const config = objectAt(raw, 'status', 'sliceConfig');
    return sliceFacts(
      config && (stringAt(config, 'sliceOverlayNetworkDeploymentMode') ?? ''),
      stringsAt(config, 'namespaceIsolationProfile', 'applicationNamespaces'),
    );
  },
};

/** Answers one request from the configured slices, and then from the cluster. */
export class ClusterSliceInfo implements SliceInfoProvider {
  readonly #configured: ReadonlyMap<string, SliceFacts>;
  readonly #reader: Reader;
  readonly #distrustCache: boolean;

  constructor(configured: ReadonlyMap<string, SliceFacts>, reader: Reader, distrustCache: boolean) {
    this.#configured = configured;
    this.#reader = reader;
    this.#distrustCache = distrustCache;
  }

  async getNamespaceLabels(name: string): Promise<StringMap | undefined> {
    const namespace = await this.#reader.get(
      namespaceSource,
      { name },
      (cached) => this.#distrustCache || !cached,
    );
    return namespace?.labels;
  }

  async getSliceOverlayNetworkType(name: string): Promise<string | undefined> {
    return (await this.#slice(name, (cached) => cached.overlay === undefined))?.overlay;
  }

  async sliceAppNamespaceConfigured(name: string, namespace: string): Promise<boolean> {
    const lists = (slice: SliceFacts | undefined): boolean =>
      slice !== undefined && Object.hasOwn(slice.namespaces, namespace);
    return lists(await this.#slice(name, (cached) => !lists(cached)));
  }

  #slice(
    name: string,
    isDoubtful: (cached: SliceFacts) => boolean,
  ): SliceFacts | Promise<SliceFacts | undefined> {
    const confirmIf = (cached: SliceFacts | undefined): boolean =>
      this.#distrustCache || !cached || isDoubtful(cached);
    return (
      this.#configured.get(name) ??
      this.#reader.get(sliceSource, { namespace: SLICE_NAMESPACE, name }, confirmIf)
    );
  }
}

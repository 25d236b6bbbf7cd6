import { connect } from '../app/connection.js';
import { loadUserCredentials } from '../kubeconfig/kubeconfig.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { loadConfig } from '../config/load.js';
import { sliceSource, type SliceFacts } from '../features/slice/cluster-provider.js';
import { SLICE_LABEL } from '../features/slice/keys.js';
import type { SliceInfoProvider } from '../features/slice/provider.js';
import { systemClock } from '../runtime/clock.js';
import { silentLog, type Log } from '../runtime/log.js';
import { Metrics } from '../runtime/metrics.js';
import { childController } from '../runtime/signals.js';

export interface ClusterProviderOptions {
  /** Defaults to what kubectl would use, and then to the pod's own account. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** A pino logger. Nothing is logged without one. */
  readonly log?: Log;
}

export interface ClusterProvider extends SliceInfoProvider {
  /** Whether its caches have been filled, and the API server has not been lost. */
  isReady(): boolean;
  /** Stops its watches. */
  close(): void;
}

/**
 * A provider that answers from a cluster's Namespaces and KubeSlice's Slices, as KubeSlice's
 * `NewWebhookClient` does. It watches both, and confirms with the API server before it says no.
 */
export async function createClusterProvider(
  options: ClusterProviderOptions = {},
): Promise<ClusterProvider> {
  const config = await loadConfig(undefined);
  const env = { clock: systemClock, log: options.log ?? silentLog, metrics: new Metrics() };
  const { cluster, transport } = connect(await loadUserCredentials(options), config, env);
  const watching = childController();
  cluster.watch(namespaceSource, watching.signal);
  cluster.watch(sliceSource, watching.signal);

  const sliceOf = (
    name: string,
    suffices: (cached: SliceFacts) => boolean,
  ): Promise<SliceFacts | undefined> =>
    cluster
      .reader()
      .get(
        sliceSource,
        { namespace: sliceSource.namespace, name },
        (cached) => !cached || !suffices(cached),
      );
  return {
    async getNamespaceLabels(name) {
      const reader = cluster.reader({ namespace: name });
      return (
        await reader.get(
          namespaceSource,
          { name },
          (cached) => cached?.labels[SLICE_LABEL] === undefined,
        )
      )?.labels;
    },
    getSliceOverlayNetworkType: async (name) =>
      (await sliceOf(name, ({ overlay }) => overlay !== undefined))?.overlay,
    async sliceAppNamespaceConfigured(name, namespace) {
      const lists = (slice: SliceFacts | undefined): boolean =>
        Object.hasOwn(slice?.namespaces ?? {}, namespace);
      return lists(await sliceOf(name, lists));
    },
    isReady: () => cluster.awaited().length === 0 && cluster.lostConnection() === undefined,
    close() {
      watching.abort();
      transport.close();
    },
  };
}

import { setFlagsFromString } from 'node:v8';
import { loadInClusterCredentials, type Credentials } from '../kubeconfig/credentials.js';
import { loadKubeconfigCredentials } from '../kubeconfig/kubeconfig.js';
import { Snapshot } from '../cluster/snapshot.js';
import { loadConfig, parseConfig } from '../config/load.js';
import { withNames } from '../config/names.js';
import { ofOwnRevision } from '../config/revision.js';
import { loadState } from '../files/manifests.js';
import { readText } from '../files/text.js';
import { systemClock } from '../runtime/clock.js';
import { InputError } from '../runtime/errors.js';
import { Metrics } from '../runtime/metrics.js';
import { packageVersion } from '../runtime/package.js';
import { untilAborted } from '../runtime/signals.js';
import { Berth, type BerthOptions } from './berth.js';
import { createLog, LogSink } from './logger.js';
import { processMetrics } from './metrics.js';

export interface ServeFlags extends Omit<BerthOptions, 'config' | 'cluster' | 'ownNamespace'> {
  readonly config?: string;
  readonly kubeconfig?: string;
  readonly state?: readonly string[];
  readonly ownNamespace?: string;
}

/**
 * Where memory is plentiful, V8 lets garbage reach three times the live heap before it collects.
 * This bounds the ratio. A bound on the heap's size would instead crash a cluster that outgrew it.
 */
const HEAP_GROWTH_FLAG = '--heap-growing-percent=30';

/** Runs Berth as this process's job, until SIGTERM or SIGINT. A second signal skips the delay. */
export async function serve(flags: ServeFlags): Promise<void> {
  setFlagsFromString(HEAP_GROWTH_FLAG);
  const metrics = new Metrics();
  const sink = new LogSink(process.stdout, metrics);
  process.on('exit', () => sink.flush());
  const mounted = flags.config === undefined ? undefined : await readText(flags.config);
  const file = mounted && ofOwnRevision(mounted, process.env);
  const config = withNames(file ? parseConfig(file) : await loadConfig(undefined), process.env);
  const log = createLog(config.logLevel, sink);
  if (file !== mounted)
    log.warn(
      {},
      "the ConfigMap belongs to another revision; using this ReplicaSet's configuration",
    );
  const cluster = await openCluster(flags);
  const podNamespace =
    !flags.kubeconfig && !(cluster instanceof Snapshot) ? cluster.namespace : undefined;
  const ownNamespace = flags.ownNamespace ?? podNamespace ?? 'default';
  metrics.includeProcessMetrics();
  metrics
    .gauge(processMetrics.buildInfo)
    .set({ version: packageVersion(), node_version: process.versions.node }, 1);
  const berth = new Berth(
    { ...flags, config, cluster, ownNamespace },
    { clock: systemClock, log, metrics },
  );

  const [stop, hurry] = [new AbortController(), new AbortController()];
  const onSignal = (): void => (stop.signal.aborted ? hurry : stop).abort();
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    // In this order, so that there is no instant without a handler.
    const early = process.listeners(signal);
    process.on(signal, onSignal);
    for (const listener of early) process.off(signal, listener);
  }
  await berth.start();
  await untilAborted(stop.signal);
  await berth.stop(hurry.signal);
  await sink.drain();
  // Lines that nobody reads would keep the process alive.
  process.exit(0);
}

/** `serve` writes to clusters, so it never picks up `~/.kube/config` by itself. */
async function openCluster({
  state,
  kubeconfig,
  role,
}: ServeFlags): Promise<Snapshot | Credentials> {
  if (state && role === 'controllers')
    throw new InputError('--role controllers needs a cluster; --state runs none');
  if (state) return new Snapshot(await loadState(state));
  if (kubeconfig !== undefined) return loadKubeconfigCredentials([kubeconfig]);
  const own = loadInClusterCredentials(process.env);
  if (own === undefined)
    throw new InputError(
      'this is not a pod, so name a cluster with --kubeconfig FILE or --state PATH',
    );
  return own;
}

import { setFlagsFromString } from 'node:v8';
import { inClusterCredentials, type Credentials } from '../cluster/credentials.js';
import { kubeconfigCredentials } from '../cluster/kubeconfig.js';
import { Snapshot } from '../cluster/snapshot.js';
import { loadConfig } from '../config/load.js';
import { loadState } from '../files/manifests.js';
import { systemClock } from '../runtime/clock.js';
import { InputError } from '../runtime/errors.js';
import { Metrics } from '../runtime/metrics.js';
import { untilAborted } from '../runtime/signals.js';
import { Berth, type Role } from './berth.js';
import { createLog } from './logger.js';

export interface ServeFlags {
  readonly config?: string;
  readonly kubeconfig?: string;
  readonly state?: readonly string[];
  readonly role: Role;
  readonly host: string;
  readonly port: number;
  readonly metricsPort: number;
  readonly certDir: string;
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
  const config = await loadConfig(flags.config);
  const cluster = await clusterFor(flags);
  const podNamespace =
    !flags.kubeconfig && !(cluster instanceof Snapshot) ? cluster.namespace : undefined;
  const ownNamespace = flags.ownNamespace ?? podNamespace ?? 'default';
  const metrics = new Metrics();
  metrics.includeProcessMetrics();
  const berth = new Berth(
    { ...flags, config, cluster, ownNamespace },
    { clock: systemClock, log: createLog(config.logLevel), metrics },
  );

  const [stop, hurry] = [new AbortController(), new AbortController()];
  const onSignal = (): void => (stop.signal.aborted ? hurry : stop).abort();
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  await berth.start();
  await untilAborted(stop.signal);
  await berth.stop(hurry.signal);
}

/** `serve` writes to clusters, so it never picks up `~/.kube/config` by itself. */
async function clusterFor({
  state,
  kubeconfig,
  role,
}: ServeFlags): Promise<Snapshot | Credentials> {
  if (state && role === 'controllers')
    throw new InputError('--role controllers needs a cluster; --state runs none');
  if (state) return new Snapshot(await loadState(state));
  if (kubeconfig !== undefined) return kubeconfigCredentials([kubeconfig]);
  const own = inClusterCredentials(process.env);
  if (own === undefined)
    throw new InputError(
      'this is not a pod, so name a cluster with --kubeconfig FILE or --state PATH',
    );
  return own;
}

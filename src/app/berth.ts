import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import { JOINT_ENTRY } from '../admission/registration.js';
import { loadCertDir, POLL_MS, prepareCertDir } from '../certs/cert-dir.js';
import { nameCheck } from '../certs/names.js';
import { certificateRotator } from '../certs/rotator.js';
import { ServingCertificate } from '../certs/serving-certificate.js';
import { ApiClient } from '../cluster/api-client.js';
import type { Credentials } from '../kubeconfig/credentials.js';
import { Snapshot } from '../cluster/snapshot.js';
import type { Cluster } from '../cluster/source.js';
import { assemble, type Assembly } from '../config/assembly.js';
import type { Config } from '../config/schema.js';
import type { Controller } from '../controller/controller.js';
import { DecisionEvents } from '../controller/decision-events.js';
import { LeaderElection } from '../controller/leader-election.js';
import { FEATURES, LATE_RULES } from '../features/registry.js';
import { repeat, sleep, type Clock } from '../runtime/clock.js';
import type { Environment } from '../runtime/environment.js';
import { InputError } from '../runtime/errors.js';
import { childController } from '../runtime/signals.js';
import { readClientPolicy } from '../server/client-policy.js';
import { listen } from '../server/listener.js';
import { probeServer } from '../server/probe-server.js';
import type { Route } from '../server/review-handler.js';
import { WebhookServer } from '../server/webhook-server.js';
import { connect, type Connection } from './connection.js';
import { driftGauge } from './drift-gauge.js';
import { registrationOf, type Registration } from './registration.js';

export type Role = 'all' | 'webhook' | 'controllers';

export interface BerthOptions {
  readonly config: Config;
  readonly cluster: Snapshot | Credentials;
  readonly role: Role;
  readonly host: string;
  readonly port: number;
  readonly metricsPort: number;
  readonly certDir: string;
  readonly ownNamespace: string;
}

const ROUTES: readonly Route[] = [
  { path: '/mutate' },
  ...FEATURES.flatMap(
    ({ name, rule }) => rule?.routes.map((path) => ({ path, feature: name })) ?? [],
  ),
  { path: JOINT_ENTRY.route, only: LATE_RULES.map(({ feature }) => feature) },
];

/** Long enough for endpoints to drop this replica, and for kube-proxy to follow. */
const DEFAULT_SHUTDOWN_DELAY_SECONDS = 5;

/** One serving process, from start to graceful stop. */
export class Berth {
  readonly #options: BerthOptions;
  readonly #env: Environment;
  readonly #assembly: Assembly;
  readonly #connection: Connection | undefined;
  readonly #registration: Registration | undefined;
  readonly #shutdownDelaySeconds: number;
  readonly #probes: FastifyInstance;
  readonly #events: DecisionEvents | undefined;
  readonly #running = childController();
  readonly #background: Promise<void>[] = [];
  #webhook: WebhookServer | undefined;
  #certificate: ServingCertificate | undefined;
  #hasBeenReady = false;
  #phase: 'starting' | 'serving' | 'shutting down' = 'starting';

  constructor(options: BerthOptions, env: Environment) {
    const { config, cluster, ownNamespace } = options;
    this.#options = options;
    this.#env = env;
    const features = assemble(config, env.clock, ownNamespace);
    const gauges = config.drift.enabled ? [driftGauge(features.engine, config)] : [];
    this.#assembly = { ...features, controllers: [...features.controllers, ...gauges] };
    this.#connection = cluster instanceof Snapshot ? undefined : connect(cluster, config, env);
    const shutdownDelaySeconds =
      config.shutdownDelaySeconds ?? (this.#connection ? DEFAULT_SHUTDOWN_DELAY_SECONDS : 0);
    this.#shutdownDelaySeconds = shutdownDelaySeconds;
    this.#registration =
      this.#connection &&
      registrationOf(config, { ...this.#connection, ...env, ownNamespace, shutdownDelaySeconds });
    this.#events = config.events.enabled ? new DecisionEvents() : undefined;
    this.#probes = probeServer(env.metrics, () => this.#whyUnready());
  }

  /** Resolves once the ports are open. On failure it leaves nothing running. */
  async start(): Promise<void> {
    const { role, host } = this.#options;
    try {
      const port = role === 'controllers' ? undefined : await this.#startWebhook();
      const metricsPort = await listen(this.#probes, { host, port: this.#options.metricsPort });
      if (this.#connection) this.#followCluster(this.#connection);
      this.#phase = 'serving';
      const features = this.#assembly.engine.hooks.map(
        ({ scope, mode }) => `${scope.feature}:${mode}`,
      );
      this.#env.log.info({ role, host, port, metricsPort, features }, 'listening');
    } catch (error) {
      await this.#close();
      throw error;
    }
  }

  /** Goes unready, keeps answering for the delay unless `hurry` aborts, drains, and releases the Lease. */
  async stop(hurry?: AbortSignal): Promise<void> {
    const { clock, log } = this.#env;
    // A replica that was never ready is nobody's endpoint, and so has nothing to wait for.
    const mayHaveTraffic = this.#whyUnready().length === 0 || this.#hasBeenReady;
    const delaySeconds = this.#webhook && mayHaveTraffic ? this.#shutdownDelaySeconds : 0;
    this.#phase = 'shutting down';
    this.#webhook?.announceClosing();
    log.info({ delaySeconds }, 'shutting down');
    await sleep(clock, delaySeconds * 1000, hurry);
    await this.#close();
    log.info({}, 'stopped');
  }

  async #startWebhook(): Promise<number> {
    const { config, host, port } = this.#options;
    if (config.certs.source === 'secret' && !this.#connection) {
      throw new InputError(
        'certs.source is secret, which needs a cluster; with --state, use files',
      );
    }
    const webhook = new WebhookServer({
      ...this.#env,
      engine: this.#assembly.engine,
      cluster: this.#connection?.cluster ?? (this.#options.cluster as Cluster),
      events: this.#events,
      routes: ROUTES,
      limits: config.limits,
      clients: await readClientPolicy(config.certs),
      paths: this.#registration?.paths,
    });
    this.#webhook = webhook;
    const clock = this.#connection?.serverClock ?? this.#env.clock;
    this.#certificate = new ServingCertificate({ ...this.#env, clock }, (pair) =>
      webhook.useCertificate(pair),
    );
    if (config.certs.source === 'files') await this.#followCertDir(this.#certificate, clock);
    return webhook.listen({ host, port });
  }

  async #followCertDir(certificate: ServingCertificate, clock: Clock): Promise<void> {
    const { config, certDir, ownNamespace } = this.#options;
    const client = this.#connection && new ApiClient(this.#connection.transport);
    const checkNames = nameCheck(config.certs, ownNamespace, client);
    const load = (): Promise<void> => loadCertDir(certDir, certificate, checkNames);
    await prepareCertDir(certDir, clock);
    await load();
    this.#background.push(repeat(clock, POLL_MS, this.#running.signal, load));
  }

  #followCluster(connection: Connection): void {
    const { config, role, ownNamespace } = this.#options;
    const { cluster, supervisor } = connection;
    const { signal } = this.#running;
    if (this.#certificate) {
      for (const source of this.#assembly.engine.admissionSources()) cluster.watch(source, signal);
      this.#background.push(supervisor.runMonitors(this.#assembly.monitors, signal));
      // Every replica runs these, so that becoming ready never waits for an election.
      const own: Controller[] = this.#events ? [this.#events] : [];
      if (config.certs.source === 'secret')
        own.push(
          certificateRotator(config.certs, ownNamespace, this.#certificate, connection.serverClock),
        );
      const guard = { signal, assertValid: () => signal.throwIfAborted() };
      this.#background.push(supervisor.runControllers(own, guard, 'replica-events'));
      // Apart, so that its writes never use up the rotator's allowance for the same objects.
      if (this.#registration)
        this.#background.push(
          supervisor.runControllers([this.#registration.keeper], guard, 'path-events'),
        );
    }
    if (role !== 'webhook' && this.#assembly.controllers.length > 0)
      this.#background.push(this.#campaign(connection));
  }

  #campaign({ transport, supervisor }: Connection): Promise<void> {
    const { leaseName, leaseSeconds } = this.#options.config.leaderElection;
    const { controllers, monitors } = this.#assembly;
    const election = new LeaderElection({
      ...this.#env,
      transport,
      leaseSeconds,
      lease: { namespace: this.#options.ownNamespace, name: leaseName },
      // With hostNetwork, or after a restart, the host name alone is not unique.
      identity: `${hostname()}_${randomBytes(4).toString('hex')}`,
      observeHealth: () => supervisor.observeHealth([...monitors, ...controllers]),
    });
    return election.run(this.#running.signal, async (guard) => {
      // Only the leader may write the Lease, so it runs the monitors too if it does not already.
      const unwatched = this.#options.role === 'controllers' ? monitors : [];
      await Promise.all([
        supervisor.runControllers(controllers, guard),
        supervisor.runMonitorsQuietly(unwatched, guard.signal),
      ]);
    });
  }

  #whyUnready(): string[] {
    if (this.#phase !== 'serving') return [this.#phase];
    // A controller's caches never count: a replica that only runs controllers takes no traffic.
    if (this.#certificate === undefined) return [];
    const cluster = this.#connection?.cluster;
    const reasons = [this.#certificate.whyUnready(), cluster?.awaited(), cluster?.lostConnection()]
      .flat()
      .filter((reason) => reason !== undefined);
    this.#hasBeenReady ||= reasons.length === 0;
    return reasons;
  }

  async #close(): Promise<void> {
    await this.#webhook?.close();
    this.#running.abort();
    await Promise.all(this.#background);
    await this.#probes.close();
    this.#connection?.transport.close();
  }
}

import { randomBytes } from 'node:crypto';
import { routeOf } from '../admission/registration.js';
import type { AdmissionRule } from '../admission/rule.js';
import { hasStatus } from '../cluster/api-errors.js';
import type { Source } from '../cluster/source.js';
import type { Controller, ControllerContext } from '../controller/controller.js';
import { WorkQueue } from '../controller/work-queue.js';
import type { Json } from '../kube/json.js';
import { identityOf, type Key } from '../kube/metadata.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { webhookConfigurations } from '../kube/resources.js';
import { itemsOf } from '../kube/unchecked.js';
import { deployments } from '../kube/workloads.js';
import { patchConfiguration, versionSource } from './configurations.js';
import type { RegisteredPaths } from './registered-paths.js';
import {
  disowningPatch,
  isSecret,
  maySwitchToSecrets,
  pathOf,
  pathPatch,
  rolloutOf,
  SECRET_BYTES,
  wantsSecretPaths,
  type Rollout,
} from './secret-paths.js';

/**
 * When a call fails, the API server quotes its path in the error, which a controller copies into an Event. So the paths are
 * replaced when a replica starts, which is how an outage ends, and after this long.
 */
const SECRET_LIFETIME_MS = 10 * 60_000;
const CHECK_INTERVAL_MS = 60_000;

export interface PathSettings {
  readonly configurations: readonly string[];
  /** The Deployment that serves admission. */
  readonly deployment: Key;
  readonly rules: readonly AdmissionRule[];
  /** How long a replica may still be called after it has been told to stop. */
  readonly shutdownDelayMs: number;
}

/** Writes secret paths into the registration, if that asks for them. Every serving replica runs it. */
export function pathKeeper(settings: PathSettings, registered: RegisteredPaths): Controller {
  const own = settings.configurations.map((name) =>
    versionSource('registered-paths', webhookConfigurations, { name }),
  );
  const deployment = versionSource('own-deployment', deployments, settings.deployment);
  return {
    name: 'paths',
    sources: [...own, deployment],
    async run(context) {
      const keeper = new PathKeeper(settings, context);
      const watched = new Set<Source<unknown>>();
      const watch = (source: Source<unknown>): void => {
        if (watched.has(source)) return;
        watched.add(source);
        const cache = context.watchUntil(source, context.signal);
        cache.onChange(nudge);
        void cache.synced.then(nudge);
      };
      const queue: WorkQueue = new WorkQueue(context, {
        name: 'paths',
        backoff: { initialMs: 100, maxMs: 5000 },
        async reconcile(key) {
          const configurations = (await registered.read()).filter(wantsSecretPaths);
          // An install by hand may lack the right to watch these, and a refused watch counts as broken.
          if (!registered.isHidden) own.forEach(watch);
          if (configurations.length > 0) watch(deployment);
          queue.addAfter(key, (await keeper.reconcile(configurations)) ?? CHECK_INTERVAL_MS);
        },
      });
      const nudge = (): void => queue.add('paths');
      nudge();
      await queue.run();
    },
  };
}

class PathKeeper {
  readonly #settings: PathSettings;
  readonly #context: ControllerContext;
  /** When this replica last wrote new secrets. */
  #renewedAt = -Infinity;
  /** Since when it has seen the rollout complete. */
  #completeSince: number | undefined;

  constructor(settings: PathSettings, context: ControllerContext) {
    this.#settings = settings;
    this.#context = context;
  }

  /** Resolves with a delay if it must run again sooner than usual. */
  async reconcile(configurations: readonly WebhookConfiguration[]): Promise<number | undefined> {
    if (configurations.length === 0) return undefined;
    const { client, clock, signal } = this.#context;
    // Read after the configurations, because a rollback changes the Deployment first.
    const deployment = await client.get(deployments, this.#settings.deployment, { signal });
    const rollout = deployment ? rolloutOf(deployment) : 'unobserved';
    const paths = configurations.flatMap(({ webhooks }) => itemsOf(webhooks).map(pathOf));
    const drainLeft = this.#drainLeft(rollout);
    const hasOpenRoutes = paths.some((path) => path !== '/') && !paths.some(isSecret);
    const useSecrets = maySwitchToSecrets(paths, rollout) && !(hasOpenRoutes && drainLeft > 0);
    const renew = useSecrets && clock.monotonic() - this.#renewedAt > SECRET_LIFETIME_MS;

    const secretPaths = renew ? [] : paths.filter(isSecret);
    const wanted = (name: string): string | undefined => {
      const route = routeOf(this.#settings.rules, name);
      if (route === undefined || !useSecrets) return route;
      // The entries of one route share a path.
      const isOnRoute = (path: string): boolean => path.startsWith(`${route}/`);
      if (!secretPaths.some(isOnRoute)) secretPaths.push(`${route}/${newSecret()}`);
      return secretPaths.find(isOnRoute);
    };
    try {
      for (const configuration of configurations)
        await this.#write(configuration, pathPatch(configuration, wanted));
    } catch (error) {
      // Another replica got there first.
      if (hasStatus(error, 409)) return 0;
      throw error;
    }
    if (renew) this.#renewedAt = clock.monotonic();
    return drainLeft > 0 ? drainLeft : undefined;
  }

  /** A Deployment's status does not count the pods that are terminating, which may still be called. */
  #drainLeft(rollout: Rollout): number {
    const now = this.#context.clock.monotonic();
    this.#completeSince = rollout === 'complete' ? (this.#completeSince ?? now) : undefined;
    return (this.#completeSince ?? -Infinity) + this.#settings.shutdownDelayMs - now;
  }

  async #write(configuration: WebhookConfiguration, operations: readonly Json[]): Promise<void> {
    const { writer, log } = this.#context;
    const written = await patchConfiguration(writer, configuration, operations);
    if (operations.length > 0)
      log.info({ configuration: identityOf(configuration).name }, 'wrote the paths');
    await patchConfiguration(writer, written, disowningPatch(written));
  }
}

function newSecret(): string {
  return randomBytes(SECRET_BYTES).toString('hex');
}

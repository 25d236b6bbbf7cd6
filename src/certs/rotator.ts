import type { Source } from '../cluster/source.js';
import type { BerthKey } from '../kube/berth-keys.js';
import { hasStatus } from '../cluster/api-errors.js';
import type { Controller, ControllerContext } from '../controller/controller.js';
import { WorkQueue } from '../controller/work-queue.js';
import { annotationOf, type Key } from '../kube/metadata.js';
import type { Secret, Webhook, WebhookConfiguration } from '../kube/objects.js';
import { secrets, webhookConfigurations } from '../kube/resources.js';
import { itemsOf } from '../kube/unchecked.js';
import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { untilAborted } from '../runtime/signals.js';
import { expiryOf, outsideDates } from './authority.js';
import { bundlePatch, publishedAuthorities } from './ca-bundle.js';
import { Configurations, versionOf, versionSource } from './configurations.js';
import {
  distinct,
  hasNewerFormat,
  isStoredIn,
  keyringData,
  leafOf,
  readKeyring,
  type Keyring,
} from './keyring.js';
import { certMetrics } from './metrics.js';
import { serviceHost } from './names.js';
import { dueStep, isServable, newKeyring, takeStep, type RotationPolicy } from './rotation.js';
import type { ServingCertificate } from './serving-certificate.js';
import { configurationNamesOf, type CertsSettings } from './settings.js';

/** Set on the Secret, with any value, it starts a rotation of the CA. */
export const ROTATE_ANNOTATION = 'berth.dev/rotate-ca' satisfies BerthKey;
/** How long a new replica lets the running ones restore a wiped Secret before it starts afresh. */
const RESTORE_GRACE_MS = 5000;
const MAX_CHECK_INTERVAL_MS = 60_000;

interface RotatorOptions {
  readonly secret: Key;
  readonly policy: RotationPolicy;
}

/** Keeps the certificate Secret, the webhook entries' `caBundle` and this replica's leaf in step. `clock` has the API server's time. */
export function certificateRotator(
  settings: CertsSettings,
  namespace: string,
  serving: ServingCertificate,
  clock: Clock,
): Controller {
  const { secretName = '', serviceName = '' } = settings;
  const [webhookName, lateWebhookName] = configurationNamesOf(settings);
  const options: RotatorOptions = {
    secret: { namespace, name: secretName },
    policy: {
      hosts: [serviceHost(serviceName, namespace)],
      leafLifetimeMs: settings.leafLifetimeSeconds * 1000,
      caLifetimeMs: settings.caLifetimeSeconds * 1000,
      propagationMs: settings.propagationSeconds * 1000,
    },
  };
  const sources = [
    versionSource('certificate-secret', secrets, options.secret),
    versionSource('webhook-configuration', webhookConfigurations, { name: webhookName }),
  ];
  const lateSource = versionSource('late-webhook-configuration', webhookConfigurations, {
    name: lateWebhookName,
  });
  const intervalMs = Math.min(
    options.policy.propagationMs / 2,
    options.policy.leafLifetimeMs / 10,
    MAX_CHECK_INTERVAL_MS,
  );
  return {
    name: 'certificates',
    sources: [...sources, lateSource],
    async run(ownContext) {
      const context = { ...ownContext, clock };
      const configurations = new Configurations(webhookName, lateWebhookName, context);
      const rotator = new Rotator(options, configurations, serving, context);
      const queue: WorkQueue = new WorkQueue(context, {
        name: 'certificates',
        backoff: { initialMs: 100, maxMs: 5000 },
        reconcile: async (key) =>
          queue.addAfter(key, Math.min((await rotator.reconcile()) ?? Infinity, intervalMs)),
      });
      // The watches only say when to look, and are not waited for: readiness needs just the Secret.
      const nudge = (): void => queue.add(secretName);
      const watch = async (source: Source<unknown>): Promise<void> => {
        const [cache] = await context.watch(source);
        cache.onChange(nudge);
        nudge();
      };
      // A watch that RBAC refuses would count as broken, so this one waits until a read is allowed.
      const watchingLate = Promise.race([
        configurations.lateIsReadable,
        untilAborted(context.signal),
      ]).then(() => watch(lateSource));
      nudge();
      await Promise.all([queue.run(), ...sources.map(watch), watchingLate]);
    },
  };
}

/** Replicas run this side by side. Each write names the version that it read, so one of them wins. */
class Rotator {
  readonly #options: RotatorOptions;
  readonly #configurations: Configurations;
  readonly #serving: ServingCertificate;
  readonly #context: ControllerContext;
  readonly #startedAt: number;
  #remembered: Keyring | undefined;
  #settled: { readonly state: string; readonly since: number } | undefined;

  constructor(
    options: RotatorOptions,
    configurations: Configurations,
    serving: ServingCertificate,
    context: ControllerContext,
  ) {
    this.#options = options;
    this.#configurations = configurations;
    this.#serving = serving;
    this.#context = context;
    this.#startedAt = context.clock.monotonic();
  }

  /** Resolves with a delay if it must run again sooner than usual. */
  async reconcile(): Promise<number | undefined> {
    const { client, signal } = this.#context;
    // Read the configurations first, so that a caBundle is never replaced from a Secret that is older than it.
    const { found, error: unread } = await this.#configurations.read();
    const secret = await client.get(secrets, this.#options.secret, { signal });
    try {
      const again = await this.#converge(secret, found);
      if (unread !== undefined) throw unread;
      return again;
    } catch (error) {
      // Another replica got there first.
      if (hasStatus(error, 409)) return 0;
      throw error;
    }
  }

  async #converge(
    secret: Secret | undefined,
    configurations: readonly WebhookConfiguration[],
  ): Promise<number | undefined> {
    const entries = configurations.flatMap(({ webhooks }) => itemsOf(webhooks));
    if (secret && hasNewerFormat(secret)) {
      const leaf = leafOf(secret);
      if (leaf) this.#serving.reload(leaf);
      else this.#serving.reject('the Secret is of a newer format and has no usable pair; empty it');
      return undefined;
    }
    const published = publishedAuthorities(entries);
    const keyring = secret && readKeyring(secret);
    if (!secret || !keyring) return this.#refill(secret, configurations, published);

    this.#remembered = keyring;
    this.#context.metrics
      .gauge(certMetrics.expiry)
      .set({ certificate: 'ca' }, expiryOf(keyring.authority.cert) / 1000);
    // The bundle goes first, so that this replica is trusted by the time that it is ready.
    let isTrusted =
      published.length === 0 || published.includes(distinct([keyring.authority.cert])[0] ?? '');
    try {
      await this.#configurations.publish(configurations, keyring.trusted);
      isTrusted = true;
    } catch (error) {
      if (!isTrusted) this.#serving.reject(`its CA is not in caBundle: ${messageOf(error)}`);
      throw error;
    } finally {
      const now = this.#context.clock.now();
      const isInDate = !outsideDates(keyring.authority.cert, now);
      if (isTrusted && isInDate && isServable(keyring.leaf, this.#options.policy, now))
        this.#serving.reload(keyring.leaf);
      await this.#advance(secret, keyring, entries);
    }
    return undefined;
  }

  async #refill(
    secret: Secret | undefined,
    configurations: readonly WebhookConfiguration[],
    published: readonly string[],
  ): Promise<number> {
    const { clock } = this.#context;
    if (this.#remembered) {
      // The bundle may have been wiped too, and must not wait for a Secret that we may not recreate.
      await this.#configurations.publish(configurations, this.#remembered.trusted);
      await this.#store(secret, this.#remembered, 'restore');
      return 0;
    }
    const graceLeft = this.#startedAt + RESTORE_GRACE_MS - clock.monotonic();
    if (published.length > 0 && graceLeft > 0) return graceLeft;
    await this.#store(
      secret,
      await newKeyring(this.#options.policy, clock.now(), published),
      'issue',
    );
    return 0;
  }

  async #advance(secret: Secret, keyring: Keyring, entries: readonly Webhook[]): Promise<void> {
    const now = this.#context.clock.now();
    const step = dueStep(keyring, this.#options.policy, {
      now,
      settledForMs: this.#settledFor(keyring, entries),
      rotationRequested: annotationOf(secret, ROTATE_ANNOTATION) !== undefined,
    });
    if (step)
      await this.#store(secret, await takeStep(step, keyring, this.#options.policy, now), step);
    else if (!isStoredIn(secret, keyring)) await this.#store(secret, keyring, 'restore');
  }

  /** Measured from when this replica first saw the bundle published, so a restart can only lengthen the wait. */
  #settledFor({ authority, trusted }: Keyring, entries: readonly Webhook[]): number {
    const now = this.#context.clock.monotonic();
    const state = authority.cert + trusted.join('');
    if (entries.length === 0 || bundlePatch(entries, trusted).length > 0) this.#settled = undefined;
    else if (this.#settled?.state !== state) this.#settled = { state, since: now };
    return now - (this.#settled?.since ?? now);
  }

  async #store(secret: Secret | undefined, keyring: Keyring, step: string): Promise<void> {
    const { writer, log } = this.#context;
    const data = keyringData(keyring);
    if (secret) {
      const annotations = step === 'publish-next-ca' ? { [ROTATE_ANNOTATION]: null } : undefined;
      await writer.mergePatch(secrets, this.#options.secret, {
        metadata: { resourceVersion: versionOf(secret), annotations },
        data,
      });
    } else {
      const present = Object.entries(data).filter(([, value]) => value !== null);
      await writer.create(secrets, {
        metadata: { ...this.#options.secret },
        data: Object.fromEntries(present),
      });
    }
    log.info({ step }, 'updated the certificate Secret');
  }
}

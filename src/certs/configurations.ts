import { hasStatus } from '../cluster/api-errors.js';
import type { BerthKey } from '../kube/berth-keys.js';
import { queryFor, type Source } from '../cluster/source.js';
import type { Writer } from '../cluster/writer.js';
import type { ControllerContext } from '../controller/controller.js';
import type { Json } from '../kube/json.js';
import { annotationOf, identityOf, type Key } from '../kube/metadata.js';
import type { KubeObject, WebhookConfiguration } from '../kube/objects.js';
import { webhookConfigurations, type Resource } from '../kube/resources.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { bundlePatch } from './ca-bundle.js';

/** An upgrade changes this annotation before the old replicas have stopped. */
const SOURCE_ANNOTATION = 'berth.dev/certs-source' satisfies BerthKey;

/** Resolves with the result. A concurrent write gives a 409, and is not overwritten. */
export async function patchConfiguration(
  writer: Writer,
  configuration: WebhookConfiguration,
  operations: readonly Json[],
): Promise<WebhookConfiguration> {
  if (operations.length === 0) return configuration;
  const value = versionOf(configuration);
  const precondition = { op: 'replace', path: '/metadata/resourceVersion', value };
  const { name } = identityOf(configuration);
  return writer.jsonPatch(webhookConfigurations, { name }, [precondition, ...operations]);
}

/** A watch of one object, which only says when to read it. */
export function versionSource(
  name: string,
  resource: Resource,
  key: Key,
): Source<string | undefined> {
  return { name, ...queryFor(resource, key), metadataOnly: true, trim: versionOf };
}

export function versionOf(object: KubeObject | undefined): string | undefined {
  return asString(object?.metadata?.resourceVersion);
}

/** The two webhook configurations whose `caBundle` Berth keeps. Either may be absent. */
export class Configurations {
  /** Resolves once Berth has been allowed to read the late one. An install without the chart may never be. */
  readonly lateIsReadable: Promise<void>;
  readonly #name: string;
  readonly #lateName: string;
  readonly #context: ControllerContext;
  #onLateRead = (): void => {};
  #toldOfRefusal = false;

  constructor(name: string, lateName: string, context: ControllerContext) {
    this.#name = name;
    this.#lateName = lateName;
    this.#context = context;
    this.lateIsReadable = new Promise((resolve) => (this.#onLateRead = resolve));
  }

  /** It does not throw, because a replica can become ready with the Secret alone. */
  async read(): Promise<{ found: WebhookConfiguration[]; error: Error | undefined }> {
    const results = await Promise.allSettled([this.#get(this.#name), this.#getLate()]);
    const failed = results.find((result) => result.status === 'rejected');
    return {
      found: results.flatMap((result) => (result.status === 'fulfilled' && result.value) || []),
      error: failed?.reason as Error | undefined,
    };
  }

  async publish(
    configurations: readonly WebhookConfiguration[],
    trusted: readonly string[],
  ): Promise<void> {
    const { writer, log } = this.#context;
    for (const configuration of configurations) {
      const source = annotationOf(configuration, SOURCE_ANNOTATION) ?? 'selfManaged';
      const operations = bundlePatch(itemsOf(configuration.webhooks), trusted);
      if (source !== 'selfManaged' || operations.length === 0) continue;
      const { name } = identityOf(configuration);
      await patchConfiguration(writer, configuration, operations);
      log.info({ configuration: name, authorities: trusted.length }, 'wrote caBundle');
    }
  }

  #get(name: string): Promise<WebhookConfiguration | undefined> {
    const { client, signal } = this.#context;
    return client.get(webhookConfigurations, { name }, { signal });
  }

  async #getLate(): Promise<WebhookConfiguration | undefined> {
    const name = this.#lateName;
    try {
      const configuration = await this.#get(name);
      this.#onLateRead();
      return configuration;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      const message = 'may not read the late webhook configuration, so its caBundle is not kept';
      if (!this.#toldOfRefusal) this.#context.log.warn({ configuration: name }, message);
      this.#toldOfRefusal = true;
      return undefined;
    }
  }
}

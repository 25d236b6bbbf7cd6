/** An object with a `scale` subresource whose replicas are a pool's nodes. */

import type * as api from '@kubernetes/client-node';
import { hasStatus } from '../../../cluster/api-errors.js';
import { resourceOf } from '../../../cluster/permission.js';
import type { ControllerContext } from '../../../controller/controller.js';
import type { JsonObject } from '../../../kube/json.js';
import { formatKey, identityOf, type Identity } from '../../../kube/metadata.js';
import type { Resource } from '../../../kube/resources.js';
import { asNumber, asString, type Unchecked } from '../../../kube/unchecked.js';
import { messageOf } from '../../../runtime/errors.js';
import type { ScaleTargetSettings } from '../settings.js';
import { whyLeftAlone } from './ownership.js';

/** A target that hangs, as behind a dead conversion webhook, delays the other pools by no more. */
const TIMEOUT_MS = 3000;
/** How long the answer to a write is believed. Then a dry run asks again, even if no pod waits. */
const WRITE_CHECK_MS = 10_000;
/** Statuses that a retry would get again. */
const REFUSALS = [400, 403, 404, 405, 422];

export interface Scale {
  readonly replicas: number;
  readonly resourceVersion: string;
}

export interface Problem {
  /** To follow the target's title. */
  readonly problem: string;
  /** The request failed, and the API server did not refuse it. */
  readonly isTransient?: boolean;
}

export type Reading = Scale | Problem;

export class ScaleTarget {
  readonly resource: Resource;
  /** Such as "MachineDeployment default/workers". */
  readonly title: string;
  /** It has no uid until the object has been read. */
  identity: Identity;
  readonly #maxNodes: number;
  readonly #context: ControllerContext;
  #lastWrite: { readonly at: number; readonly failure?: Problem } = { at: -Infinity };

  constructor(settings: ScaleTargetSettings, maxNodes: number, context: ControllerContext) {
    this.resource = resourceOf(settings);
    this.title = `${settings.kind} ${formatKey(settings)}`;
    this.identity = { namespace: settings.namespace, name: settings.name, uid: '' };
    this.#maxNodes = maxNodes;
    this.#context = context;
  }

  /** Its scale, if Berth could raise it. Never from a cache: another leader may just have done so. */
  async read(): Promise<Reading> {
    const scale = await this.#get().catch((error: unknown) => this.#problemOf('read', error));
    if ('problem' in scale) return scale;
    if (this.#context.clock.monotonic() - this.#lastWrite.at >= WRITE_CHECK_MS) {
      const replicas = scale.replicas + Number(scale.replicas < this.#maxNodes);
      await this.#write({ spec: { replicas } }, { dryRun: true });
    }
    return this.#lastWrite.failure ?? scale;
  }

  /** False if it failed, or if the target has changed since `from`. So it can never lower the count. */
  raise(from: Scale, replicas: number): Promise<boolean> {
    const patch = { metadata: { resourceVersion: from.resourceVersion }, spec: { replicas } };
    return this.#write(patch, { dryRun: false });
  }

  async #get(): Promise<Reading> {
    const { client, signal } = this.#context;
    const options = { signal, timeoutMs: TIMEOUT_MS };
    const object = await client.get(this.resource, this.identity, options);
    if (object === undefined) return { problem: 'does not exist' };
    this.identity = identityOf(object);
    const problem = whyLeftAlone(object);
    if (problem) return { problem };
    const scale = await client.get(
      { ...this.resource, subresource: 'scale' },
      this.identity,
      options,
    );
    return scale ? readScale(scale) : { problem: 'has no scale subresource' };
  }

  async #write(patch: JsonObject, { dryRun }: { dryRun: boolean }): Promise<boolean> {
    const { clock, writer } = this.#context;
    const at = clock.monotonic();
    try {
      await writer.scale(this.resource, this.identity, patch, { dryRun, timeoutMs: TIMEOUT_MS });
      this.#lastWrite = { at };
      return true;
    } catch (error) {
      // After a conflict, the next round reads what the other writer did.
      if (!hasStatus(error, 409))
        this.#lastWrite = { at, failure: this.#problemOf('scaled', error) };
      return false;
    }
  }

  #problemOf(verb: 'read' | 'scaled', error: unknown): Problem {
    this.#context.signal.throwIfAborted();
    return {
      problem: `cannot be ${verb}: ${messageOf(error)}`,
      isTransient: !hasStatus(error, ...REFUSALS),
    };
  }
}

function readScale({ metadata, spec }: Unchecked<api.V1Scale>): Scale {
  return {
    replicas: asNumber(spec?.replicas) ?? 0,
    resourceVersion: asString(metadata?.resourceVersion) ?? '',
  };
}

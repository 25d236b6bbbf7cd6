/** An object with a `scale` subresource whose replicas are a pool's nodes. */

import type * as api from '@kubernetes/client-node';
import { hasStatus } from '../../../cluster/api-errors.js';
import { resourceOf } from '../../../cluster/permission.js';
import type { ControllerContext } from '../../../controller/controller.js';
import { formatKey, identityOf, isTerminating, type Identity } from '../../../kube/metadata.js';
import type { KubeObject } from '../../../kube/objects.js';
import type { Resource } from '../../../kube/resources.js';
import { asNumber, asString, asStringMap, type Unchecked } from '../../../kube/unchecked.js';
import { messageOf } from '../../../runtime/errors.js';
import type { ScaleTargetSettings } from '../settings.js';

/** A target that hangs, as behind a dead conversion webhook, delays the other pools by no more. */
const TIMEOUT_MS = 3000;

/** Cluster API's and OpenShift's ways to hand a group to cluster-autoscaler. */
const AUTOSCALER_ANNOTATION =
  /\/cluster-api-autoscaler-node-group-(min|max)-size$|^autoscaling\.openshift\.io\/machineautoscaler$/;

export interface Scale {
  readonly replicas: number;
  readonly resourceVersion: string;
}

/** `problem` follows the target's title. With `passing`, the API server gave no answer either way. */
export type Reading = Scale | { readonly problem: string; readonly passing?: boolean };

export class ScaleTarget {
  readonly resource: Resource;
  /** Such as "MachineDeployment default/workers". */
  readonly title: string;
  /** It has no uid until the object has been read. */
  identity: Identity;
  readonly #context: ControllerContext;

  constructor(settings: ScaleTargetSettings, context: ControllerContext) {
    this.resource = resourceOf(settings);
    this.title = `${settings.kind} ${formatKey(settings)}`;
    this.identity = { namespace: settings.namespace, name: settings.name, uid: '' };
    this.#context = context;
  }

  /** From the API server, never a cache: another leader may have raised it a moment ago. */
  async read(): Promise<Reading> {
    const { client, signal } = this.#context;
    const options = { signal, timeoutMs: TIMEOUT_MS };
    try {
      const object = await client.get(this.resource, this.identity, options);
      if (object === undefined) return { problem: 'does not exist' };
      this.identity = identityOf(object);
      const problem = objectionTo(object);
      if (problem) return { problem };
      const subresource = { ...this.resource, subresource: 'scale' } as const;
      const scale = await client.get(subresource, this.identity, options);
      return scale ? readScale(scale) : { problem: 'has no scale subresource' };
    } catch (error) {
      signal.throwIfAborted();
      return { problem: `cannot be read: ${messageOf(error)}`, passing: !hasStatus(error, 403) };
    }
  }

  /** Fails with a 409 if the target has changed since `from`, so that it can never lower the count. */
  async raise(from: Scale, replicas: number): Promise<void> {
    const patch = { metadata: { resourceVersion: from.resourceVersion }, spec: { replicas } };
    await this.#context.writer.mergePatch(this.resource, this.identity, patch, 'scale');
  }
}

function objectionTo(object: KubeObject): string | undefined {
  if (isTerminating(object)) return 'is being deleted';
  const key = Object.keys(asStringMap(object.metadata?.annotations)).find((each) =>
    AUTOSCALER_ANNOTATION.test(each),
  );
  return key && `is managed by cluster-autoscaler, since it has the annotation ${key}`;
}

function readScale({ metadata, spec }: Unchecked<api.V1Scale>): Scale {
  return {
    replicas: asNumber(spec?.replicas) ?? 0,
    resourceVersion: asString(metadata?.resourceVersion) ?? '',
  };
}

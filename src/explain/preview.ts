import { bind, bindingOf, creationOf } from '../admission/creation.js';
import type { Admission } from '../admission/engine.js';
import type { AdmissionRequest } from '../admission/request.js';
import { displayName, identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { nodeNameOf } from '../kube/pod.js';
import { nodes } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import { isOutdated, makesPods } from '../kube/workloads.js';
import { InputError } from '../runtime/errors.js';
import { summarise } from '../runtime/summarise.js';
import type { Inspection } from '../installation/inspection.js';
import type { Notify } from '../installation/find.js';

/** `pod/web`, as kubectl takes it. */
export function referenceTo(object: KubeObject): string {
  return `${asString(object.kind)?.toLowerCase()}/${displayName(object).replaceAll('\n', ' ')}`;
}

/** A pod that names its node is never bound. */
export function awaitsBinding({ target, object }: AdmissionRequest): boolean {
  return target === 'Pod' && nodeNameOf(object) === undefined;
}

/** Refuses an unknown `--node`, and tells the user what may surprise about the input. */
export async function vetInput(
  { inventory, namespace }: Inspection,
  objects: readonly KubeObject[],
  flags: { readonly node?: string; readonly namespace?: string },
  notify: Notify,
): Promise<void> {
  if (flags.node !== undefined && !(await inventory.find(nodes, { name: flags.node })))
    throw new InputError(`--node: there is no Node "${flags.node}"`);
  const requested = flags.namespace;
  const elsewhere = objects.filter((object) => {
    const own = identityOf(object).namespace;
    return makesPods(object) && (requested === undefined ? !own : own && own !== requested);
  });
  const who = summarise(elsewhere.map(referenceTo));
  if (elsewhere.length > 0)
    notify(
      requested === undefined
        ? `assuming namespace ${namespace} for ${who}; pass -n for another`
        : `-n ${requested} does not apply to ${who}: metadata.namespace wins`,
    );
  const outdated = objects.filter(isOutdated);
  if (outdated.length > 0)
    notify(
      `warning: ${summarise(outdated.map(referenceTo))}: left alone, because apiVersion is not apps/v1`,
    );
}

/** What the webhook would do on creating `object`, and then on binding it to `node`. */
export async function preview(
  inspection: Inspection,
  object: KubeObject,
  node?: string,
): Promise<Admission> {
  const { engine, reader, namespace } = inspection;
  const request = creationOf(object, namespace);
  const created = await engine.admit(request, reader);
  if (node === undefined || !awaitsBinding(request)) return created;

  const binding = bindingOf({ ...request, object: created.object }, node, reader);
  const admitted = await engine.admit(binding.request, binding.reader);
  const bound = bind(created.object, admitted.object);
  return {
    object: bound.object,
    operations: [...created.operations, ...bound.operations],
    verdicts: [...created.verdicts, ...admitted.verdicts],
  };
}

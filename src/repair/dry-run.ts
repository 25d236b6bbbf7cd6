/** Asks the API server what would come back, before anything is taken away. */
import jsonPatch from 'fast-json-patch';
import { creationOf } from '../admission/creation.js';
import { findDrift } from '../drift/findings.js';
import { collectionPath, objectPath } from '../cluster/api-paths.js';
import type { ApiRequest, Transport } from '../cluster/transport.js';
import type { Json } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { pods } from '../kube/resources.js';
import { asStringMap } from '../kube/unchecked.js';
import { plannedPods, templateOf } from '../kube/workloads.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import type { Inspection } from '../installation/inspection.js';
import type { ScannedObject } from '../drift/scan.js';
import type { Task } from './task.js';

export type LiveInspection = Inspection & { readonly transport: Transport };

/** The next step would do harm, so the owner is left as it is. */
export class UnsafeError extends Error {}

/**
 * Resolves with a write that gives the template that the dry run showed. It spells out the keys that
 * Berth added, so the rollout is right even if Berth goes down in between.
 */
export async function tryTemplate(
  inspection: LiveInspection,
  { resource, workload }: Task,
  { patch }: ScannedObject,
): Promise<{ write: ApiRequest; result: KubeObject }> {
  const { uid } = identityOf(workload);
  const patchWith = (operations: readonly object[]): ApiRequest => ({
    method: 'PATCH',
    path: `${objectPath(resource, identityOf(workload))}?fieldManager=berth-repair`,
    body: {
      type: 'application/json-patch+json',
      value: [
        { op: 'test', path: '/metadata/uid', value: uid },
        { op: 'test', path: '/metadata/generation', value: workload.metadata?.generation },
        ...(operations as Json[]),
      ],
    },
  });
  const result = await dryRun(
    inspection,
    'Its template',
    patchWith(patch.length > 0 ? patch : [restart(workload)]),
  );
  const metadataOf = (object: KubeObject): object => ({
    metadata: { labels: object.metadata?.labels },
    spec: { template: { metadata: templateOf(object)?.metadata } },
  });
  return { write: patchWith(jsonPatch.compare(metadataOf(workload), metadataOf(result))), result };
}

/** What `kubectl rollout restart` writes. */
function restart(workload: KubeObject): object {
  const annotations = asStringMap(templateOf(workload)?.metadata?.annotations);
  const value = { ...annotations, 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
  return { op: 'add', path: '/spec/template/metadata/annotations', value };
}

/** Tries the pod that would replace the one called `name`, or else the workload's first. */
export async function tryPod(
  inspection: LiveInspection,
  workload: KubeObject,
  { name, node }: { name?: string; node: string | undefined },
): Promise<void> {
  const { namespace = '' } = identityOf(workload);
  const planned = [...plannedPods(workload, namespace)].map(({ pod }) => pod);
  const pod = planned.find((each) => identityOf(each).name === name) ?? planned[0];
  // Volume topology acts on a pod that has no node, and enrichment on one that has.
  for (const placement of node === undefined ? [{}] : [{}, { nodeName: node }]) {
    // Without its name, because the pod that it would replace may still have that.
    const value = {
      ...pod,
      metadata: { ...pod?.metadata, name: undefined },
      spec: { ...pod?.spec, ...placement },
    };
    await dryRun(inspection, 'A new pod', {
      method: 'POST',
      path: `${collectionPath(pods, namespace)}?fieldManager=berth-repair`,
      body: { type: 'application/json', value },
    });
  }
}

async function dryRun(
  inspection: LiveInspection,
  subject: string,
  request: ApiRequest,
): Promise<KubeObject> {
  const result = await inspection.transport
    .json({ ...request, path: `${request.path}&dryRun=All` })
    .catch((error: unknown) => {
      if (!(error instanceof UnavailableError)) throw error;
      throw new UnsafeError(`${subject} would be refused: ${messageOf(error)}.`);
    });
  const { engine, reader } = inspection;
  const { verdicts } = await engine.admit(creationOf(result, ''), reader);
  // What only a controller ever adds is not missing from a new pod.
  const wrong = (await findDrift(inspection, result)).find(
    ({ feature, fix, audited }) =>
      !audited &&
      (fix !== 'wait' ||
        verdicts.some((each) => each.feature === feature && each.result === 'patched')),
  );
  if (wrong === undefined) return result;
  const { reason, detail = reason.summary } = wrong;
  throw new UnsafeError(
    `${subject} would come back wrong (${reason.code}): ${detail} Run berth check.`,
  );
}

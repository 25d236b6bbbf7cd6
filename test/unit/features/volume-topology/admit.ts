import jsonPatch, { type Operation } from 'fast-json-patch';
import { Engine } from '../../../../src/admission/engine.js';
import type { AdmissionRequest } from '../../../../src/admission/request.js';
import { Snapshot } from '../../../../src/cluster/snapshot.js';
import type { Reader } from '../../../../src/cluster/source.js';
import { volumeTopologyHook } from '../../../../src/features/volume-topology/hook.js';
import { settingsSchema } from '../../../../src/features/volume-topology/settings.js';
import { valueAt, type JsonObject } from '../../../../src/kube/json.js';
import { REQUIRED_TERMS_PATH } from '../../../../src/kube/node-selector.js';
import type { Term } from '../../../support/storage.js';

export interface Options {
  readonly policy?: string;
  readonly settings?: JsonObject;
  readonly reader?: Reader;
}

export interface Admitted {
  readonly code: string | undefined;
  readonly changed: boolean;
  readonly warnings: readonly string[];
  readonly pod: JsonObject;
  readonly terms: Term[] | undefined;
}

export function pod(spec: JsonObject, metadata: JsonObject = {}): JsonObject {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'db-0', ...metadata }, spec };
}

export function namespace(policy = 'enabled'): JsonObject {
  const labels = { 'berth.dev/volume-topology': policy };
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default', labels } };
}

/** With `classTopology`, which is off by default, unless the settings say otherwise. */
export function engineWith(settings: JsonObject = {}): Engine {
  return new Engine(
    [volumeTopologyHook(settingsSchema.parse({ classTopology: true, ...settings }))],
    {
      excludeNamespaces: [],
    },
  );
}

export function creating(object: JsonObject): AdmissionRequest {
  return {
    purpose: 'admission',
    kind: 'Pod',
    target: 'Pod',
    operation: 'CREATE',
    namespace: 'default',
    object,
  };
}

/** Admits a pod, and applies the patch as it would travel: as text, by another implementation. */
export async function admit(
  object: JsonObject,
  state: JsonObject[],
  { policy, settings, reader = new Snapshot([namespace(policy), ...state]) }: Options = {},
): Promise<Admitted> {
  const { verdicts, operations } = await engineWith(settings).admit(creating(object), reader);
  const patch = JSON.parse(JSON.stringify(operations)) as Operation[];
  const patched = jsonPatch.applyPatch(object, patch, true, false).newDocument;
  return {
    code: verdicts[0]?.reason.code,
    changed: operations.length > 0,
    warnings: verdicts[0]?.warnings ?? [],
    pod: patched,
    terms: valueAt(patched, ...REQUIRED_TERMS_PATH) as Term[] | undefined,
  };
}

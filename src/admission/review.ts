import { isObject, objectAt, stringAt, valueAt, type JsonObject } from '../kube/json.js';
import { InputError } from '../runtime/errors.js';
import type { Admission } from './engine.js';
import { targetOf, type AdmissionRequest } from './request.js';
import type { Verdict } from './verdict.js';

const API_VERSION = 'admission.k8s.io/v1';

export interface Review {
  /** Identifies one call, not one object. */
  readonly uid: string;
  readonly dryRun: boolean;
  readonly request: AdmissionRequest;
}

/** Checks the envelope, and throws an InputError if it is not one. The object inside may be anything. */
export function decodeReview(body: unknown): Review {
  if (!isObject(body)) throw new InputError('The body must be an AdmissionReview object.');
  if (body.apiVersion !== API_VERSION || body.kind !== 'AdmissionReview') {
    throw new InputError(`The body must have kind AdmissionReview and apiVersion ${API_VERSION}.`);
  }
  const fields = objectAt(body, 'request');
  if (fields === undefined) throw new InputError('The AdmissionReview has no request.');
  const uid = stringAt(fields, 'uid');
  if (!uid) throw new InputError('The AdmissionReview has no request.uid.');
  return { uid, dryRun: valueAt(fields, 'dryRun') === true, request: requestOf(fields) };
}

function requestOf(fields: JsonObject): AdmissionRequest {
  const kind = stringAt(fields, 'kind', 'kind') ?? '';
  const operation = stringAt(fields, 'operation') ?? '';
  const object = objectAt(fields, 'object');
  const isWrite = operation === 'CREATE' || operation === 'UPDATE';
  const group = stringAt(fields, 'kind', 'group') ?? '';
  return {
    kind,
    target:
      isWrite && object === undefined
        ? undefined
        : targetOf(group, kind, stringAt(fields, 'subResource')),
    operation,
    namespace: stringAt(fields, 'namespace') || (stringAt(object, 'metadata', 'namespace') ?? ''),
    object: object ?? {},
    oldObject: objectAt(fields, 'oldObject'),
  };
}

/** The reply's JSON. It always allows: a fault of ours is an HTTP error, so that `failurePolicy` decides. */
export function encodeResponse(uid: string, { verdicts, operations }: Admission): string {
  // Assembled as text, which spares a second scan of the patch. Only our own names go in unescaped.
  let fields = `"uid":${JSON.stringify(uid)},"allowed":true`;
  if (operations.length > 0) {
    const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
    fields += `,"patchType":"JSONPatch","patch":"${patch}"`;
  }
  if (verdicts.some(({ warnings }) => warnings.length > 0)) {
    fields += `,"warnings":${JSON.stringify(verdicts.flatMap(({ warnings }) => warnings))}`;
  }
  fields += `,"auditAnnotations":{${verdicts.map(auditAnnotationsOf).join(',')}}`;
  return `{"apiVersion":"${API_VERSION}","kind":"AdmissionReview","response":{${fields}}}`;
}

/** The result is in the key because a reinvocation may not change a key's value. */
function auditAnnotationsOf({ feature, result, reason, operations }: Verdict): string {
  const decision = `"${feature}-${result}":"${reason.code}"`;
  if (result !== 'audited') return decision;
  return `${decision},"${feature}-patch":${JSON.stringify(JSON.stringify(operations))}`;
}

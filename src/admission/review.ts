import type * as api from '@kubernetes/client-node';
import { asObject, asString, type Unchecked } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import type { Admission } from './engine.js';
import { targetOf, type AdmissionRequest } from './request.js';
import type { Verdict } from './verdict.js';

const API_VERSION = 'admission.k8s.io/v1';

/** The client has no type for an AdmissionReview, because the API server does not serve it. */
interface ReviewShape extends api.KubernetesObject {
  request: RequestShape;
}

interface RequestShape {
  uid: string;
  kind: { group: string; kind: string };
  subResource: string;
  operation: string;
  namespace: string;
  object: api.KubernetesObject;
  oldObject: api.KubernetesObject;
  dryRun: boolean;
}

export interface Review {
  /** Identifies one call, not one object. */
  readonly uid: string;
  readonly dryRun: boolean;
  readonly request: AdmissionRequest;
}

/** Checks the envelope, and throws an InputError if it is not one. The object inside may be anything. */
export function decodeReview(body: unknown): Review {
  const review = asObject(body as Unchecked<ReviewShape>);
  if (review === undefined) throw new InputError('The body must be an AdmissionReview object.');
  if (review.apiVersion !== API_VERSION || review.kind !== 'AdmissionReview') {
    throw new InputError(`The body must have kind AdmissionReview and apiVersion ${API_VERSION}.`);
  }
  const fields = asObject(review.request);
  if (fields === undefined) throw new InputError('The AdmissionReview has no request.');
  const uid = asString(fields.uid);
  if (!uid) throw new InputError('The AdmissionReview has no request.uid.');
  return { uid, dryRun: fields.dryRun === true, request: requestOf(fields) };
}

function requestOf(fields: Unchecked<RequestShape>): AdmissionRequest {
  const kind = asString(fields.kind?.kind) ?? '';
  const operation = asString(fields.operation) ?? '';
  const object = asObject(fields.object);
  const lacksObject = object === undefined && ['CREATE', 'UPDATE'].includes(operation);
  return {
    purpose: 'admission',
    kind,
    target: lacksObject
      ? undefined
      : targetOf(asString(fields.kind?.group) ?? '', kind, asString(fields.subResource)),
    operation,
    namespace: asString(fields.namespace) || (asString(object?.metadata?.namespace) ?? ''),
    object: object ?? {},
    oldObject: asObject(fields.oldObject),
  };
}

/** The reply's JSON. It always allows: a fault of ours is an HTTP error, so that `failurePolicy` decides. */
export function encodeResponse(uid: string, { verdicts, operations }: Admission): string {
  const warns = verdicts.some(({ warnings }) => warnings.length > 0);
  const response = JSON.stringify({
    uid,
    allowed: true,
    warnings: warns ? verdicts.flatMap(({ warnings }) => warnings) : undefined,
    auditAnnotations: auditAnnotationsOf(verdicts),
  });
  // Base64 needs no escapes, so JSON.stringify is spared a search through the longest field.
  const fields = response.slice(1, -1) + patchFieldsOf(operations);
  return `{"apiVersion":"${API_VERSION}","kind":"AdmissionReview","response":{${fields}}}`;
}

function patchFieldsOf(operations: Admission['operations']): string {
  if (operations.length === 0) return '';
  const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
  return `,"patchType":"JSONPatch","patch":"${patch}"`;
}

/** The result is in the key because a reinvocation may not change a key's value. */
function auditAnnotationsOf(verdicts: readonly Verdict[]): Record<string, string> {
  const annotations: Record<string, string> = {};
  for (const { feature, result, reason, operations } of verdicts) {
    annotations[`${feature}-${result}`] = reason.code;
    if (result === 'audited') annotations[`${feature}-patch`] = JSON.stringify(operations);
  }
  return annotations;
}

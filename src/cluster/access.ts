import type * as api from '@kubernetes/client-node';
import type { Resource } from '../kube/resources.js';
import type { Unchecked } from '../kube/unchecked.js';
import type { Transport } from './transport.js';

export interface Access {
  readonly verb: string;
  readonly resource: Resource;
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** Asks the API server what `subject` may do or, with none, what the caller may. */
export async function isAllowed(
  transport: Transport,
  { verb, resource, subresource, namespace, name }: Access,
  subject?: { user: string; groups: string[] },
): Promise<boolean> {
  const kind = subject ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const resourceAttributes = {
    group: resource.group,
    resource: resource.plural,
    subresource,
    verb,
    namespace,
    name,
  };
  const value = {
    apiVersion: 'authorization.k8s.io/v1',
    kind,
    spec: { ...subject, resourceAttributes },
  };
  const review: Unchecked<api.V1SubjectAccessReview> = await transport.json({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`,
    body: { type: 'application/json', value },
  });
  return review.status?.allowed === true;
}

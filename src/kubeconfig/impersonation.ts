import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { asMap, asStrings } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import type { Credentials } from './credentials.js';
import type { ClusterFlags } from './flags.js';
import type { User } from './kubeconfig-files.js';

export function impersonationHeaders(user: User): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  const add = (name: string, values: string[]): void => {
    if (values.some(Boolean)) headers[`impersonate-${name}`] = values.map(utf8Bytes);
  };
  add('user', asStrings([user.as ?? null]));
  add('uid', asStrings([user['as-uid'] ?? null]));
  add('group', asStrings(user['as-groups']));
  for (const [key, values] of Object.entries(asMap(user['as-user-extra'])))
    add(`extra-${encodeURIComponent(key)}`, asStrings(values));
  return headers;
}

/** Node sends a header as Latin-1, and the API server reads it as UTF-8. */
function utf8Bytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** As in kubectl, `--as` and `--as-group` each replace that one setting of the kubeconfig. */
export async function impersonating(
  credentials: Credentials,
  { as, asGroup = [] }: ClusterFlags,
): Promise<Credentials> {
  if (as === undefined && asGroup.length === 0) return credentials;
  const added = impersonationHeaders({ as, 'as-groups': [...asGroup] });
  const requestOptions = async (): Promise<RequestOptions & { headers: OutgoingHttpHeaders }> => {
    const options = await credentials.requestOptions();
    return { ...options, headers: { ...(options.headers as OutgoingHttpHeaders), ...added } };
  };
  if (!(await requestOptions()).headers['impersonate-user'])
    throw new InputError('--as-group needs a user to impersonate, so add --as USER');
  return { ...credentials, requestOptions };
}

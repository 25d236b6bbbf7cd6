/** Tells whoever applies a workload that the mesh's injector will skip its namespace. */
import type { Warning } from '../../../admission/outcome.js';
import type { AdmissionRequest } from '../../../admission/request.js';
import { namespaceSource } from '../../../cluster/namespaces.js';
import { READ, type Permission } from '../../../cluster/permission.js';
import { queryFor, type Reader, type Source } from '../../../cluster/source.js';
import { webhookConfigurations } from '../../../kube/resources.js';
import type { Placement } from '../placement.js';
import { checkInjector } from './chain.js';
import { injectorsOf, type Injector } from './injector.js';

/**
 * Other webhooks' configurations can hold secret paths, so admission reads only this one. It has had
 * this name since KubeSlice's chart 1.2.0, and earlier injectors need no label.
 */
export const USUAL_INJECTOR = { name: 'nsm-mutating-webhook-configuration' };

export const usualInjectorSource: Source<readonly Injector[]> = {
  name: 'mesh-injector',
  ...queryFor(webhookConfigurations, USUAL_INJECTOR),
  trim: injectorsOf,
};

export const READ_USUAL_INJECTOR: Permission = {
  account: 'webhook',
  verbs: READ,
  resources: [webhookConfigurations],
  names: [USUAL_INJECTOR.name],
};

/** The commands follow the whole chain themselves, so this is for admission alone. */
export async function findSkipWarning(
  request: AdmissionRequest,
  { slice, listed }: Placement,
  reader: Reader,
): Promise<Warning | undefined> {
  if (request.purpose !== 'admission' || !listed) return undefined;
  const injectors = reader.cached?.(usualInjectorSource, USUAL_INJECTOR);
  // The engine has read this namespace already, so there is no further lookup.
  const namespace = injectors && (await reader.get(namespaceSource, { name: request.namespace }));
  return namespace && checkInjector(namespace, slice, { injectors });
}

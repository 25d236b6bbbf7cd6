/**
 * The API server shows a webhook no credentials unless it is set up to. So each entry calls a path that
 * only the registration holds, such as `/mutate/slice/3f9c...`, and Berth answers at no other.
 */
import type * as api from '@kubernetes/client-node';
import type { BerthKey } from '../kube/berth-keys.js';
import type { Json } from '../kube/json.js';
import { annotationOf } from '../kube/metadata.js';
import type { Webhook, WebhookConfiguration } from '../kube/objects.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { USER_AGENT } from '../runtime/package.js';

/** On a webhook configuration it asks for secret paths. On a pod template it says that those pods serve them. */
export const SECRET_PATHS_ANNOTATION = 'berth.dev/secret-paths' satisfies BerthKey;
export const SECRET_BYTES = 16;
const SECRET = new RegExp(`/[0-9a-f]{${SECRET_BYTES * 2}}\\b`);

/** `unsupported`: the pods that it starts serve only the open routes, as after a rollback. */
export type Rollout = 'unsupported' | 'unobserved' | 'in-progress' | 'complete';

export function isSecret(path: string): boolean {
  return SECRET.test(path);
}

/** For an error of the API server's, which quotes the URL that it called. */
export function withoutSecrets(message: string): string {
  return message.replace(new RegExp(SECRET, 'g'), '/...');
}

/** The path that the API server calls. */
export function pathOf({ clientConfig }: Webhook): string {
  const url = asString(clientConfig?.url);
  return url ? new URL(url).pathname : (asString(clientConfig?.service?.path) ?? '/');
}

export function wantsSecretPaths(configuration: WebhookConfiguration): boolean {
  return annotationOf(configuration, SECRET_PATHS_ANNOTATION) === 'true';
}

export function rolloutOf({ metadata, spec, status }: Unchecked<api.V1Deployment>): Rollout {
  if (annotationOf(spec?.template, SECRET_PATHS_ANNOTATION) !== 'true') return 'unsupported';
  const observed = asNumber(status?.observedGeneration);
  if (observed === undefined) return 'unobserved';
  const isCurrent = observed === asNumber(metadata?.generation);
  return isCurrent && status?.updatedReplicas === status?.replicas ? 'complete' : 'in-progress';
}

/** Whether every replica that may be called serves secret paths, going by the paths that are registered. */
export function maySwitchToSecrets(paths: readonly string[], rollout: Rollout): boolean {
  if (rollout === 'unsupported') return false;
  if (rollout === 'complete' || paths.some(isSecret)) return true;
  // A first install has no older replicas, and its entries have no path yet.
  return rollout === 'unobserved' && paths.every((path) => path === '/');
}

/** A JSON Patch that gives each entry the path that `wanted` returns, if it returns one. */
export function pathPatch(
  configuration: WebhookConfiguration,
  wanted: (name: string, path: string) => string | undefined,
): Json[] {
  return itemsOf(configuration.webhooks).flatMap((entry, index) => {
    const value = entry.clientConfig?.service && wanted(asString(entry.name) ?? '', pathOf(entry));
    if (!value || value === pathOf(entry)) return [];
    return { op: 'add', path: `/webhooks/${index}/clientConfig/service/path`, value };
  });
}

/**
 * A JSON Patch that gives up Berth's ownership of what it wrote. Helm 4 applies on the server, and a
 * rollback to a chart that sets these fields would otherwise stop with a conflict.
 */
export function disowningPatch({ metadata }: WebhookConfiguration): Json[] {
  const index = itemsOf(metadata?.managedFields).findIndex(({ manager }) => manager === USER_AGENT);
  return index < 0 ? [] : [{ op: 'remove', path: `/metadata/managedFields/${index}` }];
}

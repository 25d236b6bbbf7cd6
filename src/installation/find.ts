import { LATE_PREFIX } from '../admission/rule.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { hasStatus } from '../cluster/api-errors.js';
import { parseConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { POLICY_MARK_LABEL } from '../features/slice/keys.js';
import { SLICE_POLICIES } from '../features/slice/cel/policy.js';
import { hasLabel, readLabelSelector } from '../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, parseKey, type Key } from '../kube/metadata.js';
import type { ConfigMap, Webhook, WebhookConfiguration } from '../kube/objects.js';
import { clusterResource, configMaps, webhookConfigurations } from '../kube/resources.js';
import { asString, entryOf, itemsOf } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';

const CONFIG_MAP_ANNOTATION = 'berth.dev/config-map';
export const OUR_LABELS = [hasLabel('app.kubernetes.io/name', 'berth')];
const CONFIG_KEY = 'config.yaml';

/**
 * The MutatingWebhookConfigurations of one installation, in the order in which they are called, or
 * `forbidden` if the user may not list them.
 */
export type Registrations = readonly WebhookConfiguration[] | 'forbidden';

/** `installed`: every object of the installation's admission policy exists. */
export type InstalledPolicy = 'installed' | 'forbidden' | undefined;

/** Of several installations it takes the first, and says so. */
export async function findRegistrations(
  inventory: Inventory,
  notify: (message: string) => void,
): Promise<Registrations> {
  const all = await unlessForbidden(
    listAll(inventory, { resource: webhookConfigurations, labels: OUR_LABELS }),
  );
  if (all === 'forbidden') return all;
  const [first, ...others] = new Set(all.map(installationOf));
  if (others.length > 0)
    notify(
      `Berth is installed more than once (${[first, ...others].join(', ')}); this is about the first`,
    );
  return all.filter((registration) => installationOf(registration) === first);
}

/** The name of the installation's first webhook configuration, which its policy has too. */
function installationOf(registration: WebhookConfiguration): string {
  // kustomize may have put a prefix of its own in front.
  return identityOf(registration).name.replace(new RegExp(`(?<=^|-)${LATE_PREFIX}`), '');
}

export function entriesOf(registrations: readonly WebhookConfiguration[]): Webhook[] {
  return registrations.flatMap(({ webhooks }) => itemsOf(webhooks));
}

/** The chart has an entry for the policy's pods only if it installs the policy. */
export function expectsPolicy(registrations: readonly WebhookConfiguration[]): boolean {
  return entriesOf(registrations).some(({ objectSelector }) =>
    readLabelSelector(objectSelector).some(({ key }) => key === POLICY_MARK_LABEL),
  );
}

export async function findPolicy(
  inventory: Inventory,
  registrations: Registrations,
): Promise<InstalledPolicy> {
  // The API server answers 403 before 404, so it is asked only if the chart installed a policy.
  if (registrations === 'forbidden' || !registrations[0] || !expectsPolicy(registrations))
    return undefined;
  const name = installationOf(registrations[0]);
  for (const version of ['v1', 'v1beta1']) {
    const apiVersion = `admissionregistration.k8s.io/${version}`;
    const resources = [
      clusterResource(apiVersion, 'MutatingAdmissionPolicy', 'mutatingadmissionpolicies'),
      clusterResource(
        apiVersion,
        'MutatingAdmissionPolicyBinding',
        'mutatingadmissionpolicybindings',
      ),
    ];
    const found = await unlessForbidden(
      Promise.all(
        resources.flatMap((resource) =>
          SLICE_POLICIES.map(({ suffix }) => inventory.find(resource, { name: name + suffix })),
        ),
      ),
    );
    if (found === 'forbidden') return found;
    if (found.every(Boolean)) return 'installed';
  }
  return undefined;
}

export async function unlessForbidden<T>(read: Promise<T>): Promise<T | 'forbidden'> {
  try {
    return await read;
  } catch (error) {
    if (hasStatus(error, 403)) return 'forbidden';
    throw error;
  }
}

/** The configuration that the installed Berth runs with, or the reason why it cannot be had. */
export async function installedConfig(
  inventory: Inventory,
  registrations: Registrations,
): Promise<{ config: Config; key: Key } | Obstacle> {
  const found = await findConfigMap(inventory, registrations);
  if ('obstacle' in found) return found;
  const { key, configMap } = found;
  const name = `ConfigMap ${formatKey(key)}`;
  if (configMap === 'forbidden')
    return { obstacle: `you may not read the installed one, in ${name}`, forbidden: true };
  const text = entryOf(configMap?.data, CONFIG_KEY);
  if (text === undefined) return { obstacle: `${name} is missing, or has no ${CONFIG_KEY}` };
  try {
    return { config: parseConfig({ name, text }), key };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(
      `${error.message}\nUse the version of berth that is installed, or pass --config.`,
    );
  }
}

interface Obstacle {
  readonly obstacle: string;
  /** It may well exist. */
  readonly forbidden?: boolean;
}

async function findConfigMap(
  inventory: Inventory,
  registrations: Registrations,
): Promise<{ key: Key; configMap: ConfigMap | undefined | 'forbidden' } | Obstacle> {
  const registration = registrations === 'forbidden' ? undefined : registrations[0];
  if (registration === undefined)
    return searchForConfigMap(inventory, registrations === 'forbidden');
  // kustomize renames the ConfigMap and the Service alike, and leaves the annotation as it was.
  for (const key of servicesOf(entriesOf([registration]))) {
    const configMap = await unlessForbidden(inventory.find(configMaps, key));
    if (configMap && configMap !== 'forbidden') return { key, configMap };
  }
  const reference = annotationOf(registration, CONFIG_MAP_ANNOTATION);
  if (reference === undefined)
    return {
      obstacle: `${identityOf(registration).name} has no annotation ${CONFIG_MAP_ANNOTATION}`,
    };
  const key = parseKey(reference);
  return { key, configMap: await unlessForbidden(inventory.find(configMaps, key)) };
}

/** The emergency exit deletes the webhook configurations, and leaves the ConfigMap. */
async function searchForConfigMap(
  inventory: Inventory,
  forbidden: boolean,
): Promise<{ key: Key; configMap: ConfigMap } | Obstacle> {
  const found: ConfigMap[] | 'forbidden' = await unlessForbidden(
    listAll(inventory, { resource: configMaps, labels: OUR_LABELS }),
  );
  const configMap =
    found === 'forbidden'
      ? undefined
      : found.find(({ data }) => entryOf(data, CONFIG_KEY) !== undefined);
  if (configMap) return { key: identityOf(configMap), configMap };
  if (forbidden)
    return {
      obstacle: 'you may not list MutatingWebhookConfigurations, which lead to the installed one',
      forbidden,
    };
  return found === 'forbidden'
    ? {
        obstacle: 'Berth is not registered, and you may not search for its ConfigMap',
        forbidden: true,
      }
    : { obstacle: 'Berth is not installed in this cluster' };
}

/** The distinct Services that the entries call. */
export function servicesOf(entries: readonly Webhook[]): Key[] {
  const keys = entries.flatMap(({ clientConfig }) => {
    const [namespace, name] = [clientConfig?.service?.namespace, clientConfig?.service?.name].map(
      asString,
    );
    return name ? formatKey({ namespace, name }) : [];
  });
  return [...new Set(keys)].map(parseKey);
}

import { LATE_PREFIX } from '../admission/rule.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { hasStatus } from '../cluster/transport.js';
import { parseConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { POLICY_MARK_LABEL } from '../features/slice/keys.js';
import { SLICE_POLICIES } from '../features/slice/policy.js';
import { hasLabel, readLabelSelector } from '../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, parseKey, type Key } from '../kube/metadata.js';
import type { ConfigMap, Webhook, WebhookConfiguration } from '../kube/objects.js';
import { clusterResource, configMaps, webhookConfigurations } from '../kube/resources.js';
import { asString, entryOf, itemsOf } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';

const CONFIG_MAP_ANNOTATION = 'berth.dev/config-map';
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
  const labels = [hasLabel('app.kubernetes.io/name', 'berth')];
  const all = await unlessForbidden(
    listAll(inventory, { resource: webhookConfigurations, labels }),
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

export async function findPolicy(
  inventory: Inventory,
  registrations: Registrations,
): Promise<InstalledPolicy> {
  if (registrations === 'forbidden' || registrations[0] === undefined) return undefined;
  // The API server answers 403 before 404, so it is asked only if the chart installed a policy.
  const marked = entriesOf(registrations).some(({ objectSelector }) =>
    readLabelSelector(objectSelector).some(({ key }) => key === POLICY_MARK_LABEL),
  );
  const name = installationOf(registrations[0]);
  for (const version of marked ? ['v1', 'v1beta1'] : []) {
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
): Promise<{ config: Config; key: Key } | { obstacle: string }> {
  if (registrations === 'forbidden')
    return {
      obstacle: 'you may not list MutatingWebhookConfigurations, which lead to the installed one',
    };
  const [registration] = registrations;
  if (registration === undefined) return { obstacle: 'Berth is not installed in this cluster' };
  const reference = annotationOf(registration, CONFIG_MAP_ANNOTATION);
  if (reference === undefined)
    return {
      obstacle: `${identityOf(registration).name} has no annotation ${CONFIG_MAP_ANNOTATION}`,
    };

  const { key, configMap } = await findConfigMap(inventory, parseKey(reference), registration);
  const name = `ConfigMap ${formatKey(key)}`;
  if (configMap === 'forbidden')
    return { obstacle: `you may not read the installed one, in ${name}` };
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

/** kustomize renames the ConfigMap and the Service alike, and leaves the annotation as it was. */
async function findConfigMap(
  inventory: Inventory,
  annotated: Key,
  registration: WebhookConfiguration,
): Promise<{ key: Key; configMap: ConfigMap | undefined | 'forbidden' }> {
  const service = entriesOf([registration])[0]?.clientConfig?.service;
  const [namespace, name] = [service?.namespace, service?.name].map(asString);
  for (const key of name ? [{ namespace, name }] : []) {
    const configMap = await unlessForbidden(inventory.find(configMaps, key));
    if (configMap && configMap !== 'forbidden') return { key, configMap };
  }
  return {
    key: annotated,
    configMap: await unlessForbidden(inventory.find(configMaps, annotated)),
  };
}

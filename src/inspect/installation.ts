import { listAll, type Inventory } from '../cluster/inventory.js';
import { hasStatus } from '../cluster/transport.js';
import { parseConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { hasLabel } from '../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, parseKey, type Key } from '../kube/metadata.js';
import type { ConfigMap, WebhookConfiguration } from '../kube/objects.js';
import { configMaps, webhookConfigurations } from '../kube/resources.js';
import { entryOf } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';

const CONFIG_MAP_ANNOTATION = 'berth.dev/config-map';
const CONFIG_KEY = 'config.yaml';

/** The chart's MutatingWebhookConfigurations, by name, or `forbidden` if the user may not list them. */
export type Registrations = readonly WebhookConfiguration[] | 'forbidden';

export async function findRegistrations(inventory: Inventory): Promise<Registrations> {
  const labels = [hasLabel('app.kubernetes.io/name', 'berth')];
  return unlessForbidden(listAll(inventory, { resource: webhookConfigurations, labels }));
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

  const key = parseKey(reference);
  const name = `ConfigMap ${formatKey(key)}`;
  const configMap: ConfigMap | undefined | 'forbidden' = await unlessForbidden(
    inventory.find(configMaps, key),
  );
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

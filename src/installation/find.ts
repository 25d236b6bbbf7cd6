/** What is installed in a cluster. A part that the user may not read is a ForbiddenError. */
import { LATE_PREFIX } from '../admission/rule.js';
import type { BerthKey } from '../kube/berth-keys.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { formatPath, parseInstalledConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { SLICE_POLICIES } from '../features/slice/cel/policy.js';
import type { Path } from '../kube/json.js';
import { hasLabel } from '../kube/label-selector.js';
import {
  annotationOf,
  formatKey,
  identityOf,
  labelOf,
  parseKey,
  type Key,
} from '../kube/metadata.js';
import type { ConfigMap, Webhook, WebhookConfiguration } from '../kube/objects.js';
import { clusterResource, configMaps, webhookConfigurations } from '../kube/resources.js';
import { asString, entryOf, itemsOf } from '../kube/unchecked.js';
import { InputError } from '../runtime/errors.js';
import { packageVersion } from '../runtime/package.js';
import { summarise } from '../runtime/summarise.js';

const CONFIG_MAP_ANNOTATION = 'berth.dev/config-map' satisfies BerthKey;
const POLICIES_ANNOTATION = 'berth.dev/admission-policies' satisfies BerthKey;
const CONFIG_KEY = 'config.yaml';
const LIST_REGISTRATIONS = 'list MutatingWebhookConfigurations';
const POLICY_KINDS = {
  MutatingAdmissionPolicy: 'mutatingadmissionpolicies',
  MutatingAdmissionPolicyBinding: 'mutatingadmissionpolicybindings',
};
export const OUR_LABELS = [hasLabel('app.kubernetes.io/name', 'berth')];

export interface Installation {
  /** Its MutatingWebhookConfigurations, in the order in which they are called. */
  readonly registrations: readonly WebhookConfiguration[] | ForbiddenError;
  /** Whether the chart installed the admission policy, and every object of it exists. */
  readonly hasPolicy: boolean | ForbiddenError;
  /** An InputError if it does not parse. */
  readonly configuration: InstalledConfig | ForbiddenError | NotInstalledError | InputError;
}

export interface InstalledConfig {
  readonly config: Config;
  readonly configMap: Key;
  /** What `config` lacks, because this version does not know it. */
  readonly unknownKeys: readonly Path[];
}

export class NotInstalledError extends Error {}

/** Tells the user something that is not the command's result. */
export type Notify = (message: string) => void;

/** Of several installations it takes the first, and says so. */
export async function findInstallation(
  inventory: Inventory,
  notify: Notify,
): Promise<Installation> {
  const registrations = await orForbidden(findRegistrations(inventory, notify), LIST_REGISTRATIONS);
  const readable = registrations instanceof ForbiddenError ? [] : registrations;
  const [hasPolicy, configuration] = await Promise.all([
    orForbidden(findPolicy(inventory, readable), 'read MutatingAdmissionPolicies'),
    readConfig(inventory, registrations).catch((error: unknown) => {
      const isExpected = error instanceof ForbiddenError || error instanceof NotInstalledError;
      if (isExpected || error instanceof InputError) return error;
      throw error;
    }),
  ]);
  return { registrations, hasPolicy, configuration };
}

/** The webhook entries that the user can see. */
export function visibleEntriesOf(installation: Installation | undefined): Webhook[] {
  const registrations = installation?.registrations ?? [];
  return registrations instanceof ForbiddenError ? [] : entriesOf(registrations);
}

export function versionOf({ registrations }: Installation): string | undefined {
  if (registrations instanceof ForbiddenError) return undefined;
  return labelOf(registrations[0], 'app.kubernetes.io/version');
}

export function describeVersions(installation: Installation): string {
  const installed = versionOf(installation);
  return installed === undefined
    ? `This command is Berth ${packageVersion()}, and the installed version is not known`
    : `Berth ${installed} is installed, and this command is ${packageVersion()}`;
}

export function describeUnknownKeys(
  installation: Installation,
  { unknownKeys }: InstalledConfig,
): string {
  const keys = summarise(unknownKeys.map(formatPath));
  return `${describeVersions(installation)}. It goes on without the keys that it does not know: ${keys}.`;
}

export function entriesOf(registrations: readonly WebhookConfiguration[]): Webhook[] {
  return registrations.flatMap(({ webhooks }) => itemsOf(webhooks));
}

/** The MutatingAdmissionPolicies that the chart installed with this registration. */
export function policyNamesOf([first]: readonly WebhookConfiguration[]): string[] {
  return annotationOf(first, POLICIES_ANNOTATION)?.split(',') ?? [];
}

/** Whether one of them puts pods on KubeSlice's slices, and not only on the configured ones. */
export function readsSliceObjects(registrations: readonly WebhookConfiguration[]): boolean {
  const [name, ...others] = policyNamesOf(registrations);
  return SLICE_POLICIES.some(
    ({ paramKind, suffix }) => paramKind && others.includes(name + suffix),
  );
}

/** Whether the chart installed a policy that puts pods on this slice. */
export function policyCovers(
  registrations: readonly WebhookConfiguration[],
  { slice: { slices } }: Config,
  slice: string | undefined,
): boolean {
  const isConfigured = slices.some(({ name }) => name === slice);
  return isConfigured ? policyNamesOf(registrations).length > 0 : readsSliceObjects(registrations);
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

async function findRegistrations(
  inventory: Inventory,
  notify: Notify,
): Promise<WebhookConfiguration[]> {
  const all = await listAll(inventory, { resource: webhookConfigurations, labels: OUR_LABELS });
  const [first, ...others] = new Set(all.map(installationNameOf));
  if (others.length > 0)
    notify(
      `Berth is installed more than once (${[first, ...others].join(', ')}); this is about the first`,
    );
  return all.filter((registration) => installationNameOf(registration) === first);
}

/** The name of the installation's first webhook configuration. */
function installationNameOf(registration: WebhookConfiguration): string {
  // kustomize may have put a prefix of its own in front.
  return identityOf(registration).name.replace(new RegExp(`(?<=^|-)${LATE_PREFIX}`), '');
}

async function findPolicy(
  inventory: Inventory,
  registrations: readonly WebhookConfiguration[],
): Promise<boolean> {
  // The API server answers 403 before 404, so it is asked only if the chart installed a policy.
  const names = policyNamesOf(registrations);
  if (names.length === 0) return false;
  for (const version of ['v1', 'v1beta1']) {
    const apiVersion = `admissionregistration.k8s.io/${version}`;
    const resources = Object.entries(POLICY_KINDS).map(([kind, plural]) =>
      clusterResource(apiVersion, kind, plural),
    );
    const found = await Promise.all(
      resources.flatMap((resource) => names.map((name) => inventory.find(resource, { name }))),
    );
    if (found.every(Boolean)) return true;
  }
  return false;
}

async function readConfig(
  inventory: Inventory,
  registrations: Installation['registrations'],
): Promise<InstalledConfig> {
  const registration = registrations instanceof ForbiddenError ? undefined : registrations[0];
  const configMap = registration
    ? await findConfigMap(inventory, registration)
    : await searchForConfigMap(inventory, registrations);
  const key = identityOf(configMap);
  const name = `ConfigMap ${formatKey(key)}`;
  const text = entryOf(configMap.data, CONFIG_KEY);
  if (text === undefined) throw new NotInstalledError(`${name} has no ${CONFIG_KEY}`);
  return { ...parseInstalledConfig({ name, text }), configMap: key };
}

async function findConfigMap(
  inventory: Inventory,
  registration: WebhookConfiguration,
): Promise<ConfigMap> {
  // kustomize renames the ConfigMap and the Service alike, and leaves the annotation as it was.
  for (const key of servicesOf(entriesOf([registration]))) {
    const configMap = await orForbidden(inventory.find(configMaps, key));
    if (configMap && !(configMap instanceof ForbiddenError)) return configMap;
  }
  const reference = annotationOf(registration, CONFIG_MAP_ANNOTATION);
  if (reference === undefined)
    throw new NotInstalledError(
      `${identityOf(registration).name} has no annotation ${CONFIG_MAP_ANNOTATION}`,
    );
  const configMap = await orForbidden(
    inventory.find(configMaps, parseKey(reference)),
    `read the installed one, in ConfigMap ${reference}`,
  );
  if (configMap instanceof ForbiddenError) throw configMap;
  if (configMap === undefined) throw new NotInstalledError(`ConfigMap ${reference} is missing`);
  return configMap;
}

/** The emergency exit deletes the webhook configurations, and leaves the ConfigMap. */
async function searchForConfigMap(
  inventory: Inventory,
  registrations: Installation['registrations'],
): Promise<ConfigMap> {
  const found: ConfigMap[] | ForbiddenError = await orForbidden(
    listAll(inventory, { resource: configMaps, labels: OUR_LABELS }),
  );
  const configMap =
    found instanceof ForbiddenError
      ? undefined
      : found.find(({ data }) => entryOf(data, CONFIG_KEY) !== undefined);
  if (configMap) return configMap;
  if (registrations instanceof ForbiddenError)
    throw new ForbiddenError(`you may not ${LIST_REGISTRATIONS}, which lead to the installed one`);
  throw found instanceof ForbiddenError
    ? new ForbiddenError('Berth is not registered, and you may not search for its ConfigMap')
    : new NotInstalledError('Berth is not installed in this cluster');
}

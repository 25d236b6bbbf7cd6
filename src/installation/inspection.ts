import { MODE_LABEL } from '../admission/rule.js';
import { ForbiddenError } from '../cluster/api-errors.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { afterApplying, type Inventory } from '../cluster/inventory.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { Snapshot } from '../cluster/snapshot.js';
import type { Reader, Source } from '../cluster/source.js';
import { assemble, type Assembly } from '../config/assembly.js';
import { loadConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { loadValues } from '../config/values.js';
import { FEATURES } from '../features/registry.js';
import { loadState } from '../files/manifests.js';
import { STANDARD_INPUT } from '../files/text.js';
import type { Path } from '../kube/json.js';
import { formatKey, type Key } from '../kube/metadata.js';
import type { KubeObject, Webhook } from '../kube/objects.js';
import { kubectlOptionsOf } from '../kubeconfig/flags.js';
import { systemClock, type Clock } from '../runtime/clock.js';
import { InputError } from '../runtime/errors.js';
import type { ClusterFlags, UserCluster } from './cluster.js';
import {
  describeUnknownKeys,
  describeVersions,
  findInstallation,
  NotInstalledError,
  versionOf,
  visibleEntriesOf,
  type Installation,
  type Notify,
} from './find.js';
import { tenantEngineOf } from './tenant/engine.js';
import { Tenant, TenantLog } from './tenant/tenant.js';

export interface InspectionFlags extends ClusterFlags {
  readonly state?: readonly string[];
  /** The objects of `state`, if the caller has loaded them. */
  readonly stateObjects?: readonly KubeObject[];
  readonly offline?: boolean;
  readonly config?: string;
  /** Helm values, in place of `config`. */
  readonly values?: readonly string[];
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  /** Take every feature to be in enforce mode. */
  readonly enforce?: boolean;
}

/** What the commands work with: the webhook's engine, over files or over a cluster. */
export interface Inspection extends Pick<Assembly, 'engine' | 'explainers'> {
  readonly inventory: Inventory;
  readonly reader: Reader;
  /**
   * - `partial`: the installed one, without keys that this version does not know and that may bear on admission.
   * - `defaults`: none was given with files.
   * - `guessed`: the defaults stand in for an installed one that could not be read.
   */
  readonly configuration: 'installed' | 'partial' | 'given' | 'defaults' | 'guessed';
  /** For objects that name none. */
  readonly namespace: string;
  /** The options that point kubectl at the same cluster. */
  readonly kubectlOptions: readonly string[];
  /** The file of `--config`, if another command could read it too. */
  readonly configFile: string | undefined;
  /** It shows what would be after a change of mode or of values, and not what is. */
  readonly isPreview: boolean;
  /** The registered webhook entries. There are none if the user may not read them. */
  readonly entries: readonly Webhook[];
  /** Undefined over files. */
  readonly cluster: UserCluster | undefined;
  /** Only for a user who may not read the installation. `engine` and `reader` then draw on it. */
  readonly tenant: Tenant | undefined;
  readonly config: Config;
  readonly clock: Clock;
  /** Undefined if no registration of Berth's can be read. */
  readonly installedVersion: string | undefined;
  /** The same, without anything that this one has read. */
  afresh(): Inspection;
  /** The same, with these objects added to the input. */
  applying(objects: readonly KubeObject[]): Inspection;
}

type ChosenConfig = Pick<Inspection, 'configuration'> & { readonly config: Config };

/** Runs `work` on the state that the flags name, as it would be once `input` had been applied. */
export async function inspect<T>(
  flags: InspectionFlags,
  input: readonly KubeObject[],
  notify: Notify,
  work: (inspection: Inspection) => Promise<T>,
): Promise<T> {
  const config = flags.values
    ? (await loadValues(flags.values)).config
    : await loadConfig(flags.config);
  const given = flags.values?.join(', ') ?? flags.config;
  if (flags.state !== undefined || flags.offline) {
    const { namespace = 'default', state = [] } = flags;
    const objects = flags.stateObjects ?? (await loadState(state));
    // A failed export leaves an empty file.
    if (state.length > 0 && objects.length === 0) notify('warning: the state holds no objects');
    const configuration = given === undefined ? 'defaults' : 'given';
    const inventory = new Snapshot(objects, namespace);
    // A dump of a cluster may hold the installation too.
    const installation = await findInstallation(inventory, notify);
    const isInstalled =
      given === undefined && !(installation.configuration instanceof NotInstalledError);
    const chosen: ChosenConfig = isInstalled
      ? installedOr(config, installation, notify)
      : { config, configuration };
    const files = { inventory, namespace, installation, cluster: undefined };
    return work(inspectionOf(flags, input, files, chosen));
  }
  // Imported late, so that a run over files does not pay for it.
  const { withCluster } = await import('./cluster.js');
  return withCluster(flags, { notify }, (cluster) => {
    const { inventory, installation } = cluster;
    const namespace = flags.namespace ?? cluster.namespace;
    const isTenant = [installation.registrations, installation.configuration].some(
      (part) => part instanceof ForbiddenError,
    );
    const log = isTenant ? new TenantLog() : undefined;
    const live = { inventory, namespace, installation, cluster, log };
    if (given === undefined)
      return work(inspectionOf(flags, input, live, installedOr(config, installation, notify)));
    notify(`using the configuration in ${given}, not the installed one`);
    return work(inspectionOf(flags, input, live, { config, configuration: 'given' }));
  });
}

function installedOr(defaults: Config, installation: Installation, notify: Notify): ChosenConfig {
  const installed = installation.configuration;
  if (installed instanceof InputError)
    throw new InputError(
      `${installed.message}\n${describeVersions(installation)}. Use the installed version, or pass --config.`,
    );
  if (installed instanceof Error) {
    notify(
      `using the default configuration, because ${installed.message}; pass --config for another`,
    );
    return { config: defaults, configuration: 'guessed' };
  }
  notify(`using the installed configuration, from ConfigMap ${formatKey(installed.configMap)}`);
  const { config, unknownKeys } = installed;
  if (unknownKeys.length > 0) notify(`warning: ${describeUnknownKeys(installation, installed)}`);
  return { config, configuration: unknownKeys.some(bearsOnAdmission) ? 'partial' : 'installed' };
}

/** A key at the top may mean anything. Of the sections, only those of the hooks say what a pod should have. */
function bearsOnAdmission([section, ...rest]: Path): boolean {
  return rest.length === 0 || FEATURES.some(({ configKey, rule }) => rule && configKey === section);
}

function inspectionOf(
  flags: InspectionFlags,
  input: readonly KubeObject[],
  stored: Pick<Inspection, 'inventory' | 'namespace' | 'cluster'> & {
    installation: Installation;
    log?: TenantLog | undefined;
  },
  chosen: ChosenConfig,
): Inspection {
  const config = flags.enforce ? enforcing(chosen.config) : chosen.config;
  const inventory =
    input.length > 0
      ? afterApplying(new Snapshot(input, stored.namespace), stored.inventory)
      : stored.inventory;
  const direct = new InventoryReader(inventory, { listFirst: flags.allNamespaces });
  const { cluster, log } = stored;
  const clock = cluster?.clock ?? systemClock;
  const { engine, explainers } = assemble(config, clock);
  const knowsConfig = chosen.configuration !== 'guessed';
  const tenant =
    cluster && log && new Tenant({ cluster, inventory, reader: direct, config, knowsConfig, log });
  const reader = tenant?.reader ?? direct;
  return {
    ...stored,
    engine: tenant ? tenantEngineOf(engine, config, tenant) : engine,
    explainers,
    tenant,
    config,
    clock,
    inventory,
    reader: flags.enforce ? withoutAuditLabel(reader) : reader,
    entries: visibleEntriesOf(stored.installation),
    installedVersion: versionOf(stored.installation),
    afresh: () => inspectionOf(flags, input, stored, chosen),
    applying: (objects) => inspectionOf(flags, [...input, ...objects], stored, chosen),
    configuration: chosen.configuration,
    configFile: flags.config === STANDARD_INPUT ? undefined : flags.config,
    isPreview: flags.enforce === true || flags.values !== undefined,
    kubectlOptions: kubectlOptionsOf(flags),
  };
}

function enforcing(config: Config): Config {
  const changed = FEATURES.filter(({ rule }) => rule).map(
    ({ configKey }) => [configKey, { ...config[configKey], mode: 'enforce' }] as const,
  );
  return { ...config, ...Object.fromEntries(changed) };
}

function withoutAuditLabel(reader: Reader): Reader {
  return {
    list: (source) => reader.list(source),
    async get<T>(source: Source<T>, key: Key) {
      if (source !== namespaceSource) return reader.get(source, key);
      const namespace = await reader.get(namespaceSource, key);
      return (namespace && {
        ...namespace,
        labels: { ...namespace.labels, [MODE_LABEL]: 'enforce' },
      }) as T;
    },
  };
}

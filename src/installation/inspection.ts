import { MODE_LABEL } from '../admission/rule.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { afterApplying } from '../cluster/inventory.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { Snapshot } from '../cluster/snapshot.js';
import type { Reader, Source } from '../cluster/source.js';
import { assemble, type Assembly } from '../config/assembly.js';
import { loadConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { FEATURES } from '../features/registry.js';
import { loadState } from '../files/manifests.js';
import type { Key } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { systemClock } from '../runtime/clock.js';
import type { InspectionFlags, Notify, Origin } from './origin.js';

/** What the commands work with: the webhook's engine, over files or over a cluster. */
export interface Inspection extends Omit<Origin, 'close'>, Pick<Assembly, 'engine' | 'explainers'> {
  readonly reader: Reader;
  /** The options that point kubectl at the same cluster. */
  readonly kubectlOptions: readonly string[];
}

/** Runs `work` on the state that the flags name, as it would be once `input` had been applied. */
export async function inspect<T>(
  flags: InspectionFlags,
  input: readonly KubeObject[],
  notify: Notify,
  work: (inspection: Inspection) => Promise<T>,
): Promise<T> {
  const origin = await open(flags, notify);
  try {
    const inventory =
      input.length > 0
        ? afterApplying(new Snapshot(input, origin.namespace), origin.inventory)
        : origin.inventory;
    const reader = new InventoryReader(inventory);
    const { engine, explainers } = assemble(
      flags.enforce ? enforcing(origin.config) : origin.config,
      systemClock,
    );
    return await work({
      ...origin,
      inventory,
      reader: flags.enforce ? withoutAuditLabel(reader) : reader,
      engine,
      explainers,
      kubectlOptions: (['kubeconfig', 'context'] as const).flatMap((name) =>
        flags[name] === undefined ? [] : [`--${name}`, flags[name]],
      ),
    });
  } finally {
    origin.close();
  }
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

async function open(flags: InspectionFlags, notify: Notify): Promise<Origin> {
  if (flags.state === undefined && !flags.offline) {
    // Imported late, so that a run over files does not pay for it.
    const { openCluster } = await import('./live-origin.js');
    return openCluster(flags, notify);
  }
  const { namespace = 'default', state = [] } = flags;
  const config = await loadConfig(flags.config);
  const objects = await loadState(state);
  // A failed export leaves an empty file.
  if (state.length > 0 && objects.length === 0) notify('warning: the state holds no objects');
  const configuration = flags.config === undefined ? 'defaults' : 'given';
  return {
    config,
    configuration,
    namespace,
    inventory: new Snapshot(objects, namespace),
    close() {},
  };
}

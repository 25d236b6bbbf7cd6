import { queryFor, type Source } from '../../../cluster/source.js';
import type { ControllerContext } from '../../../controller/controller.js';
import type { CollectPolicy } from '../../../cluster/node-metrics.js';
import { formatKey, identityOf, type Identity, type Key } from '../../../kube/metadata.js';
import type { ConfigMap } from '../../../kube/objects.js';
import { configMaps } from '../../../kube/resources.js';
import { entryOf } from '../../../kube/unchecked.js';
import { nodeMetricMetrics } from '../metrics.js';
import { parseColocationConfig, type ColocationConfig } from './colocation.js';

const CONFIG_KEY = 'colocation-config';

export interface ConfigMapFacts extends Identity {
  readonly text: string;
}

export function configMapSource(key: Key): Source<ConfigMapFacts> {
  return {
    ...queryFor(configMaps, key),
    name: 'slo-controller-config',
    trim: (raw: ConfigMap) => ({ ...identityOf(raw), text: entryOf(raw.data, CONFIG_KEY) ?? '' }),
  };
}

type Context = Pick<ControllerContext, 'events' | 'health' | 'log' | 'metrics'>;

/** The last good configuration: the ConfigMap's, or Berth's own policy while there is no ConfigMap. */
export class ConfigCache {
  readonly #context: Context;
  readonly #own: ColocationConfig;
  #lastGood: ColocationConfig | undefined;

  constructor(context: Context, ownPolicy: CollectPolicy) {
    this.#context = context;
    this.#own = { cluster: { enable: true, ...ownPolicy }, nodeConfigs: [] };
  }

  /**
   * False while the ConfigMap has been bad since this term began. The stored specs are then the only
   * record of the last good configuration, and `current` is fit only for nodes that have none.
   */
  get known(): boolean {
    return this.#lastGood !== undefined;
  }

  get current(): ColocationConfig {
    return this.#lastGood ?? this.#own;
  }

  load(configMap: ConfigMapFacts | undefined): void {
    const { events, health, log, metrics } = this.#context;
    const { value, problems } = configMap
      ? parseColocationConfig(configMap.text)
      : { value: this.#own, problems: [] };
    this.#lastGood = value ?? this.#lastGood;
    metrics.gauge(nodeMetricMetrics.configInvalid).set(Number(problems.length > 0));
    if (configMap === undefined || problems.length === 0) return health.forget('ConfigMap');

    const [reason, consequence] = value
      ? (['NodeSelectorInvalid', 'has entries that match no node'] as const)
      : ([
          'ColocationCfgUnmarshalFailed',
          'is invalid, so the last good configuration stays',
        ] as const);
    const message = `${CONFIG_KEY} ${consequence}: ${problems.join('; ')}`;
    log.warn({ configMap: formatKey(configMap), reason }, message);
    health.failed('ConfigMap', `In ${formatKey(configMap)}, ${message}`);
    events.record(configMaps, configMap, { type: 'Warning', reason, message });
  }
}

import type { Reader, Source } from '../../cluster/source.js';
import { formatKey, identityOf } from '../../kube/metadata.js';
import type { Clock } from '../../runtime/clock.js';
import { childController } from '../../runtime/signals.js';
import type { DomainGrants } from './domains.js';
import { NameHolders } from './holders.js';
import { planName } from './planner.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { startWatchers } from './watchers/start.js';
import { cacheOf, type Cache } from './watchers/watcher.js';

export interface ClusterNames {
  readonly grants: DomainGrants;
  readonly holders: NameHolders;
}

/** For `explain`, which cannot read the zone: who would hold each name if the controller began with an empty one. */
export async function readClusterNames(
  settings: DnsSettings,
  reader: Reader,
  clock: Clock,
): Promise<ClusterNames> {
  const stop = childController();
  const { endpoints, grants } = await startWatchers(settings, {
    clock,
    signal: stop.signal,
    reporter: { set() {} },
    touch() {},
    open: (source) => listIntoCache(reader, source),
  }).finally(() => stop.abort());
  const rules = { ...settings, zones: watcherRulesOf(settings).zones };
  const holders = new NameHolders({ endpoints, grants, zones: rules.zones }, () => {});
  for (const name of await holders.inTurn([...endpoints.names()])) {
    const { admitted } = holders.admit(name, endpoints.on(name));
    holders.set(name, planName(name, admitted, { foreignTypes: [] }, rules).holder);
  }
  return { grants, holders };
}

async function listIntoCache<T>(reader: Reader, source: Source<T>): Promise<Cache<T>> {
  const keyed: Source<[string, T]> = {
    ...source,
    trim: (raw) => [formatKey(identityOf(raw)), source.trim(raw)],
  };
  return cacheOf(await reader.list(keyed));
}

import type { Reader, Source } from '../../cluster/source.js';
import { formatKey, identityOf } from '../../kube/metadata.js';
import type { Clock } from '../../runtime/clock.js';
import { childController } from '../../runtime/signals.js';
import { isSameObject, type Endpoint } from './endpoints.js';
import { NameHolders } from './holders.js';
import { planName, type NamePlan } from './planner.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { startWatchers, type WatcherContext, type WatchedNames } from './watchers/start.js';
import { cacheOf, type Cache } from './watchers/watcher.js';

export interface ClusterNames extends Pick<WatchedNames, 'namespaces' | 'endpoints'> {
  readonly holders: NameHolders;
}

/** For `explain`, which cannot read the zone: who would hold each name if the controller began with an empty one. */
export async function readClusterNames(
  settings: DnsSettings,
  reader: Reader,
  clock: Clock,
): Promise<ClusterNames> {
  const { endpoints, grants, namespaces } = await runWatchersOnce(settings, {
    clock,
    open: (source) => listIntoCache(reader, source),
  });
  const rules = { ...settings, zones: watcherRulesOf(settings).zones };
  const holders = new NameHolders({ endpoints, grants, zones: rules.zones }, () => {});
  for (const name of await holders.inTurn([...endpoints.names()])) {
    const { admitted } = holders.admit(name, endpoints.on(name));
    holders.set(name, planName(name, admitted, { foreignTypes: [] }, rules).holder);
  }
  return { namespaces, endpoints, holders };
}

/** What the controller would make of a name in an empty zone, with one object's endpoints in place of those that it has stored. */
export function planBeside(
  name: string,
  own: readonly Endpoint[],
  cluster: ClusterNames | undefined,
  settings: DnsSettings,
): NamePlan {
  const isOwn = ({ object }: Endpoint): boolean =>
    own.some((each) => isSameObject(each.object, object));
  const stored = cluster?.endpoints.on(name) ?? [];
  // A manifest keeps the age of the object that it would update.
  const object = stored.find(isOwn)?.object;
  const all = [
    ...own.map((each) => ({ ...each, object: object ?? each.object })),
    ...stored.filter((each) => !isOwn(each)),
  ];
  const { admitted, refused } = cluster?.holders.admit(name, all) ?? { admitted: all, refused: [] };
  const rules = { ...settings, zones: watcherRulesOf(settings).zones };
  const plan = planName(name, admitted, { foreignTypes: [] }, rules);
  return { ...plan, problems: [...refused, ...plan.problems] };
}

/** The controller's watchers, over caches that never change. */
export function runWatchersOnce(
  settings: DnsSettings,
  given: Pick<WatcherContext, 'clock' | 'open' | 'onVetted'>,
): Promise<WatchedNames> {
  const stop = childController();
  const context = { ...given, signal: stop.signal, reporter: { set() {} }, touch() {} };
  return startWatchers(settings, context).finally(() => stop.abort());
}

export async function listIntoCache<T>(reader: Reader, source: Source<T>): Promise<Cache<T>> {
  const keyed: Source<[string, T]> = {
    ...source,
    trim: (raw) => [formatKey(identityOf(raw)), source.trim(raw)],
  };
  return cacheOf(await reader.list(keyed));
}

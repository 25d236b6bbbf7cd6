import { namespaceSource } from '../../../cluster/namespaces.js';
import { nodeSource } from '../../../cluster/nodes.js';
import type { Source } from '../../../cluster/source.js';
import { DomainGrants } from '../domains.js';
import { EndpointIndex } from '../endpoints.js';
import { watcherRulesOf, type DnsSettings } from '../settings.js';
import { gatewaySource } from './gateway.js';
import { gatewayProblems, nodeProblems, reportProblems } from './infrastructure.js';
import { IngressController, ingressSource } from './ingress.js';
import { NodeController } from './node.js';
import { hostPodSource, PodController } from './pod.js';
import { endpointSliceSource } from './ready-endpoints.js';
import { RouteController, ROUTE_SOURCES } from './route.js';
import { ServiceController, serviceSource } from './service.js';
import type { Cache, WatcherScope } from './watcher.js';

export interface WatcherContext extends Pick<
  WatcherScope,
  'clock' | 'signal' | 'reporter' | 'onVetted'
> {
  /** Resolves once the cache holds all of the source. */
  readonly open: <T>(source: Source<T>) => Promise<Cache<T>>;
  /** Called for each name whose records may have to change. */
  readonly touch: (name: string) => void;
}

export interface WatchedNames extends Pick<WatcherScope, 'namespaces' | 'grants'> {
  readonly endpoints: EndpointIndex;
}

export function watchedSources({ gatewayRoutes }: DnsSettings): Source<unknown>[] {
  const publishers = [ingressSource, serviceSource, hostPodSource];
  const routes = gatewayRoutes ? [gatewaySource, ...ROUTE_SOURCES] : [];
  return [namespaceSource, nodeSource, endpointSliceSource, ...publishers, ...routes];
}

/** Resolves once every object has been turned into endpoints. They are kept current until the signal aborts. */
export async function startWatchers(
  settings: DnsSettings,
  context: WatcherContext,
): Promise<WatchedNames> {
  const [namespaces, nodeCache, ingresses, services, endpointSlices, pods] = await Promise.all([
    context.open(namespaceSource),
    context.open(nodeSource),
    context.open(ingressSource),
    context.open(serviceSource),
    context.open(endpointSliceSource),
    context.open(hostPodSource),
  ]);
  const nodes = new NodeController(nodeCache, settings.maxValuesPerSet);
  const endpoints = new EndpointIndex((alias, only) => nodes.resolve(alias, only), context.touch);
  const grants = new DomainGrants(namespaces);
  const scope = { ...context, ...watcherRulesOf(settings), endpoints, grants, namespaces };
  await nodes.start((alias) => endpoints.aliasChanged(alias));
  await reportProblems('Node', nodeCache, nodeProblems, context.reporter);
  const watchers = [
    new IngressController(ingresses, scope),
    new ServiceController(services, endpointSlices, scope),
    new PodController(pods, nodeCache, scope),
    ...(settings.gatewayRoutes ? await openRoutes(context, scope) : []),
  ];
  for (const watcher of watchers) await watcher.start();
  return { endpoints, grants, namespaces };
}

async function openRoutes(
  context: WatcherContext,
  scope: WatcherScope,
): Promise<RouteController[]> {
  const [gateways, ...caches] = await Promise.all([
    context.open(gatewaySource),
    ...ROUTE_SOURCES.map((source) => context.open(source)),
  ]);
  await reportProblems('Gateway', gateways, gatewayProblems, context.reporter);
  const kinds = new Set(ROUTE_SOURCES.map(({ resource }) => resource.kind));
  return [...kinds].map((kind) => {
    const versions = caches.filter((_, index) => ROUTE_SOURCES[index]?.resource.kind === kind);
    return new RouteController(kind, firstOf(versions), gateways, scope);
  });
}

/** A cluster shows the same object at each version that it serves, and it must count once. */
function firstOf<T>(versions: readonly Cache<T>[]): Cache<T> {
  return {
    get: (key) => versions.map((cache) => cache.get(key)).find(Boolean),
    keys: () => new Set(versions.flatMap((cache) => [...cache.keys()])),
    onChange(listener) {
      for (const cache of versions) cache.onChange(listener);
    },
  };
}

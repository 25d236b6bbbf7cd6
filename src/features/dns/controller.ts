import { namespaceSource } from '../../cluster/namespaces.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Controller, ControllerContext } from '../../controller/controller.js';
import { endpointSource } from './dnsendpoint/objects.js';
import { DnsEndpointProvider } from './dnsendpoint/provider.js';
import { EndpointIndex } from './endpoints.js';
import { zoneOf } from './names.js';
import { ProblemBoard } from './problems.js';
import type { Provider } from './provider.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { gatewaySource } from './watchers/gateway.js';
import { IngressController, ingressSource } from './watchers/ingress.js';
import { NodeController } from './watchers/node.js';
import { hostPodSource, PodController } from './watchers/pod.js';
import { endpointSliceSource } from './watchers/ready-endpoints.js';
import { RouteController, ROUTE_SOURCES } from './watchers/route.js';
import { ServiceController, serviceSource } from './watchers/service.js';
import type { Cache, WatcherScope } from './watchers/watcher.js';
import { ZoneSync } from './zone-sync.js';

const WATCHED = [
  namespaceSource,
  nodeSource,
  ingressSource,
  serviceSource,
  endpointSliceSource,
  hostPodSource,
] as const;

/** Watchers turn objects into endpoints, and one ZoneSync for each zone publishes them. */
export function dnsController(settings: DnsSettings, ownNamespace: string): Controller {
  const { ownerId } = settings;
  const rules = watcherRulesOf(settings);
  const { zones } = rules;
  const optional = settings.gatewayRoutes ? [gatewaySource, ...ROUTE_SOURCES] : [];
  const stored =
    settings.provider === 'dnsendpoint' ? endpointSource(ownNamespace, ownerId) : undefined;

  async function openProvider(
    context: ControllerContext,
    touch: (name: string) => void,
  ): Promise<Provider> {
    if (!stored) {
      // Imported late, so that the other commands start without the DNS codec.
      const { Rfc2136Provider } = await import('./rfc2136/provider.js');
      return new Rfc2136Provider({ ...settings.rfc2136, zones, ownerId }, context);
    }
    const [cache] = await context.watch(stored);
    cache.onChange((_, after, before) => {
      for (const object of [before, after]) if (object?.dnsName) touch(object.dnsName);
    });
    return new DnsEndpointProvider({ ownerId, namespace: ownNamespace }, cache, context.writer);
  }

  async function run(context: ControllerContext): Promise<void> {
    const [namespaces, nodeCache, ingresses, services, slices, pods] = await context.watch(
      ...WATCHED,
    );
    const syncs = new Map<string | undefined, ZoneSync>();
    const touch = (name: string): void => syncs.get(zoneOf(name, provider.zones))?.touch(name);
    const provider = await openProvider(context, touch);
    const board = new ProblemBoard(context);
    const nodes = new NodeController(nodeCache, settings.maxValuesPerSet);
    const endpoints = new EndpointIndex((alias, only) => nodes.resolve(alias, only), touch);
    const parts = { provider, endpoints, board, rules: { ...settings, zones } };
    for (const zone of provider.zones) syncs.set(zone, new ZoneSync(zone, parts, context));

    const scope = { ...context, ...rules, endpoints, board, namespaces };
    await nodes.start((alias) => endpoints.aliasChanged(alias));
    await new IngressController(ingresses, scope).start();
    await new ServiceController(services, slices, scope).start();
    await new PodController(pods, nodeCache, scope).start();
    if (settings.gatewayRoutes) await startRoutes(context, scope);
    // Only now are the endpoints complete. Any sooner, a missing endpoint would delete a live name.
    await Promise.all([board.run(), ...[...syncs.values()].map((sync) => sync.run())]);
  }

  return {
    name: 'dns',
    sources: [...WATCHED, ...optional, ...(stored ? [stored] : [])],
    permissions: stored
      ? [
          {
            resource: stored.resource,
            namespace: ownNamespace,
            verbs: ['create', 'patch', 'delete'],
          },
        ]
      : [],
    run,
  };
}

async function startRoutes(context: ControllerContext, scope: WatcherScope): Promise<void> {
  const [gateways, ...caches] = await context.watch(gatewaySource, ...ROUTE_SOURCES);
  const kinds = new Set(ROUTE_SOURCES.map(({ resource }) => resource.kind));
  for (const kind of kinds) {
    const versions = caches.filter((_, index) => ROUTE_SOURCES[index]?.resource.kind === kind);
    await new RouteController(kind, firstOf(versions), gateways, scope).start();
  }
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

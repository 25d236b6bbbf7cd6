import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import type { Source } from '../../../cluster/source.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asStrings, type Unchecked } from '../../../kube/unchecked.js';
import { MultiMap } from '../../../runtime/multimap.js';
import { reasons } from '../reasons.js';
import { directivesOf, type Carrier, type Directives } from './external-dns.js';
import {
  GATEWAY_GROUP,
  intersectHostnames,
  takesRoute,
  type GatewayFacts,
  type Listener,
} from './gateway.js';
import { LoadBalancers } from './load-balancer.js';
import {
  hasAccepted,
  isMoving,
  parentRefsOf,
  parentStatusesOf,
  selects,
  type Parent,
  type ParentStatus,
  type RouteShape,
} from './parents.js';
import { pointedAt, type Publisher, type Request } from './vetting.js';
import { publisherOf, Watcher, type Cache, type WatcherScope } from './watcher.js';

export interface RouteFacts extends Publisher {
  readonly hostnames: readonly string[];
  readonly parents: readonly Parent[];
  readonly statuses: readonly ParentStatus[];
}

/** TLSRoute has been at v1 only since Gateway API 1.5. A version that the cluster lacks is no fault. */
export const ROUTE_SOURCES = [
  routeSource('v1', 'HTTPRoute'),
  routeSource('v1', 'GRPCRoute'),
  routeSource('v1', 'TLSRoute'),
  routeSource('v1alpha2', 'TLSRoute'),
];

function routeSource(version: string, kind: string): Source<RouteFacts | undefined> {
  const resource = namespacedResource(
    `${GATEWAY_GROUP}/${version}`,
    kind,
    `${kind.toLowerCase()}s`,
  );
  return {
    name: `dns-${resource.plural}-${version}`,
    resource,
    trim(raw: Unchecked<RouteShape>) {
      const publisher = publisherOf(resource, raw);
      if (publisher === undefined) return undefined;
      return {
        ...publisher,
        hostnames: asStrings(raw.spec?.hostnames),
        parents: parentRefsOf(raw),
        statuses: parentStatusesOf(raw),
      };
    },
  };
}

/** Points a route's hostnames at the addresses of each Gateway that has accepted it. */
export class RouteController extends Watcher<RouteFacts> {
  readonly #gateways: Cache<GatewayFacts>;
  /** By Gateway, so that all of its routes share one grace period. */
  readonly #loadBalancers: LoadBalancers;
  readonly #routesByGateway = new MultiMap<string>();
  readonly #gatewaysByRoute = new Map<string, readonly string[]>();

  constructor(
    kind: string,
    cache: Cache<RouteFacts | undefined>,
    gateways: Cache<GatewayFacts>,
    scope: WatcherScope,
  ) {
    super(kind, cache, scope);
    this.#gateways = gateways;
    this.#loadBalancers = new LoadBalancers(scope, (gateway) => this.#refreshRoutesOf(gateway));
  }

  override start(): Promise<void> {
    this.#gateways.onChange((gateway) => this.#refreshRoutesOf(gateway));
    return super.start();
  }

  protected carrierOf(): Carrier {
    return 'route';
  }

  protected requestOf(
    key: string,
    route: RouteFacts,
    { targets: ownTargets }: Directives,
    namespace: NamespaceFacts,
  ): Request {
    const gateways = [...new Set(route.parents.map(({ gateway }) => gateway))];
    this.#link(key, gateways);
    const requests = gateways.map((gateway) =>
      this.#requestThrough(gateway, route, namespace, ownTargets !== undefined),
    );
    return {
      desired: requests.flatMap(({ desired }) => desired),
      warnings: requests.flatMap(({ warnings = [] }) => warnings),
      notes:
        gateways.length > 0
          ? requests.flatMap(({ notes = [] }) => notes)
          : ['The route has no Gateway among its parentRefs.'],
    };
  }

  protected forget(key: string): void {
    this.#link(key, []);
  }

  #requestThrough(
    key: string,
    route: RouteFacts,
    namespace: NamespaceFacts,
    hasOwnTarget: boolean,
  ): Request {
    const nothing = (why: string): Request => ({ desired: [], notes: [`Gateway ${key} ${why}.`] });
    const gateway = this.#gateways.get(key);
    if (gateway === undefined) return nothing('does not exist');
    if (gateway.publisher === undefined) return nothing(`has the label ${EXCLUDE_LABEL}=true`);
    const attachment = attachmentOf(
      route,
      key,
      gateway.listeners.filter((listener) =>
        takesRoute(listener, route.object.resource.kind, namespace),
      ),
    );
    if (typeof attachment === 'string') return nothing(attachment);
    const own = this.#loadBalancers.request(key, gateway.uid, attachment.names, gateway.status);
    const request = hasOwnTarget ? own : withGatewayTarget(own, key, gateway.publisher);
    const waiting = attachment.isPending ? { targets: [], hold: true } : {};
    return {
      ...request,
      desired: request.desired.map((each) => ({
        ...each,
        ...waiting,
        gateway: key,
        isShareable: true,
      })),
    };
  }

  #link(route: string, gateways: readonly string[]): void {
    for (const gateway of this.#gatewaysByRoute.get(route) ?? []) {
      if (gateways.includes(gateway)) continue;
      this.#routesByGateway.delete(gateway, route);
      if (this.#routesByGateway.get(gateway).size === 0) this.#loadBalancers.forget(gateway);
    }
    for (const gateway of gateways) this.#routesByGateway.add(gateway, route);
    if (gateways.length > 0) this.#gatewaysByRoute.set(route, gateways);
    else this.#gatewaysByRoute.delete(route);
  }

  #refreshRoutesOf(gateway: string): void {
    void this.refreshAll(this.#routesByGateway.get(gateway));
  }
}

/** The route's owner may not be able to see the Gateway, so the route is told of an invalid target too. */
function withGatewayTarget(request: Request, key: string, { annotations }: Publisher): Request {
  const { targets, warnings } = directivesOf(annotations, 'Gateway', false);
  if (targets === undefined) return request;
  const invalid = warnings
    .filter(({ reason }) => reason === reasons['dns-target-invalid'])
    .map(({ reason, detail }) => ({ reason, detail: `Gateway ${key}: ${detail}` }));
  return { ...pointedAt(request, targets), warnings: [...(request.warnings ?? []), ...invalid] };
}

interface Attachment {
  readonly names: readonly string[];
  /** No listener has accepted the route yet, so its names keep the records that they have and get no others. */
  readonly isPending: boolean;
}

/** The names that a route has on one Gateway, given the listeners that may take it. Or why it has none, as the end of a sentence. */
function attachmentOf(
  route: RouteFacts,
  gateway: string,
  listeners: readonly Listener[],
): Attachment | string {
  const parents = route.parents.filter((each) => each.gateway === gateway);
  const statuses = route.statuses.filter((each) => each.gateway === gateway);
  const selected = listeners.filter((listener) => parents.some((each) => selects(each, listener)));
  const accepted = selected.filter((listener) =>
    parents.some((each) => selects(each, listener) && hasAccepted(listener, each, statuses)),
  );
  const isPending = accepted.length === 0;
  const refusal = statuses.find(({ isAccepted }) => !isAccepted)?.reason;
  if (isPending && refusal) return `has not accepted the route: ${refusal}`;
  if (selected.length === 0) return 'has no listener that takes the route';
  if (isPending && !isMoving(statuses)) return "has not accepted the route, by the route's status";
  const names = (isPending ? selected : accepted).flatMap(({ hostname }) =>
    intersectHostnames(route.hostnames, hostname),
  );
  if (names.length === 0) return 'has no hostname in common with the route';
  return { names: [...new Set(names)], isPending };
}

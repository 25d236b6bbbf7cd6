import type * as api from '@kubernetes/client-node';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import type { Source } from '../../../cluster/source.js';
import { jsonEqual } from '../../../kube/json.js';
import { formatKey } from '../../../kube/metadata.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asNumber, asString, asStrings, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { MultiMap } from '../../../runtime/multimap.js';
import { GATEWAY_GROUP, intersectHostnames, takesRoute, type GatewayFacts } from './gateway.js';
import { LoadBalancers } from './load-balancer.js';
import type { Publisher, Request } from './vetting.js';
import { publisherOf, Watcher, type Cache, type WatcherScope } from './watcher.js';

interface ParentReference {
  group: string;
  kind: string;
  namespace: string;
  name: string;
  sectionName: string;
  port: number;
}

interface RouteShape extends api.KubernetesObject {
  spec: { hostnames: string[]; parentRefs: ParentReference[] };
  status: { parents: { parentRef: ParentReference; conditions: api.V1Condition[] }[] };
}

interface Attachment {
  /** As `namespace/name`. */
  readonly gateway: string;
  readonly sectionName: string | undefined;
  readonly port: number | undefined;
}

interface Parent extends Attachment {
  /** Why the Gateway has not accepted the route, if it has not. */
  readonly refusal: string | undefined;
}

export interface RouteFacts extends Publisher {
  readonly hostnames: readonly string[];
  readonly parents: readonly Parent[];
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
      const { namespace } = publisher.object;
      // The spec leads, because a status keeps an entry for a while after its parent has been taken out.
      const parents = itemsOf(raw.spec?.parentRefs).flatMap((reference) => {
        const attachment = attachmentOf(reference, namespace);
        return attachment
          ? [{ ...attachment, refusal: refusalOf(raw, attachment, namespace) }]
          : [];
      });
      return { ...publisher, hostnames: asStrings(raw.spec?.hostnames), parents };
    },
  };
}

/** Undefined for a parent that is not a Gateway, such as a mesh's Service. */
function attachmentOf(
  reference: Unchecked<ParentReference> | null | undefined,
  ownNamespace: string,
): Attachment | undefined {
  const { group, kind, namespace, name, sectionName, port } = reference ?? {};
  const isGateway =
    (asString(group) ?? GATEWAY_GROUP) === GATEWAY_GROUP &&
    (asString(kind) ?? 'Gateway') === 'Gateway';
  if (!isGateway) return undefined;
  return {
    gateway: formatKey({
      namespace: asString(namespace) ?? ownNamespace,
      name: asString(name) ?? '',
    }),
    sectionName: asString(sectionName),
    port: asNumber(port),
  };
}

/** A verdict on an earlier generation counts, or every edit of a route would take its names down. */
function refusalOf(
  route: Unchecked<RouteShape>,
  attachment: Attachment,
  namespace: string,
): string | undefined {
  const verdicts = itemsOf(route.status?.parents)
    .filter(({ parentRef }) => jsonEqual(attachmentOf(parentRef, namespace), attachment))
    .flatMap(({ conditions }) => itemsOf(conditions))
    .filter(({ type }) => asString(type) === 'Accepted');
  if (verdicts.some(({ status }) => asString(status) === 'True')) return undefined;
  const reason = asString(verdicts[0]?.reason);
  return reason
    ? `has not accepted the route: ${reason}`
    : "has not accepted the route, by the route's status";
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

  protected requestOf(key: string, route: RouteFacts, namespace: NamespaceFacts): Request {
    const gateways = [...new Set(route.parents.map(({ gateway }) => gateway))];
    this.#link(key, gateways);
    const requests = gateways.map((gateway) => this.#requestThrough(gateway, route, namespace));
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

  #requestThrough(key: string, route: RouteFacts, namespace: NamespaceFacts): Request {
    const nothing = (why: string): Request => ({ desired: [], notes: [`Gateway ${key} ${why}.`] });
    const gateway = this.#gateways.get(key);
    if (gateway === undefined) return nothing('does not exist');
    const parents = route.parents.filter((parent) => parent.gateway === key);
    const accepted = parents.filter(({ refusal }) => refusal === undefined);
    if (accepted.length === 0) return nothing(parents[0]?.refusal ?? '');
    const listeners = gateway.listeners.filter(
      (listener) =>
        takesRoute(listener, route.object.resource.kind, namespace) &&
        accepted.some(
          ({ sectionName = listener.name, port = listener.port }) =>
            sectionName === listener.name && port === listener.port,
        ),
    );
    if (listeners.length === 0) return nothing('has no listener that takes the route');
    const names = new Set(
      listeners.flatMap(({ hostname }) => intersectHostnames(route.hostnames, hostname)),
    );
    if (names.size === 0) return nothing('has no hostname in common with the route');
    return this.#loadBalancers.request(key, gateway.uid, [...names], gateway.status);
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

import type { Source } from '../../../cluster/source.js';
import type { Service } from '../../../kube/objects.js';
import { services } from '../../../kube/resources.js';
import { asString } from '../../../kube/unchecked.js';
import { reasons } from '../reasons.js';
import { annotatedNames, NO_NAMES, NOT_ANNOTATED, type AnnotatedNames } from './annotations.js';
import { externalDnsAnnotations, type Carrier, type Directives } from './external-dns.js';
import { LoadBalancers, loadBalancerStatus, type LoadBalancerStatus } from './load-balancer.js';
import { nodePortAlias } from './node.js';
import { ReadyEndpoints, type EndpointSliceFacts } from './ready-endpoints.js';
import type { Publisher, Request } from './vetting.js';
import { publisherOf, Watcher, type Cache, type WatcherScope } from './watcher.js';

interface ServiceFacts extends Publisher, AnnotatedNames {
  readonly type: string;
  /** A NodePort that answers only on the nodes where it has an endpoint. */
  readonly isLocal: boolean;
  readonly status: LoadBalancerStatus;
}

export const serviceSource: Source<ServiceFacts | undefined> = {
  name: 'dns-services',
  resource: services,
  trim(raw: Service) {
    const names = annotatedNames(raw) ?? (externalDnsAnnotations(raw) && NO_NAMES);
    const publisher = names && publisherOf(services, raw);
    if (!names || !publisher) return undefined;
    const type = asString(raw.spec?.type) ?? 'ClusterIP';
    const isLocal = type === 'NodePort' && asString(raw.spec?.externalTrafficPolicy) === 'Local';
    return { ...publisher, ...names, type, isLocal, status: loadBalancerStatus(raw) };
  },
};

/** Points a Service's annotated names at its load balancer or, for a NodePort, at the nodes. */
export class ServiceController extends Watcher<ServiceFacts> {
  readonly #services: Cache<ServiceFacts | undefined>;
  readonly #ready: ReadyEndpoints;
  readonly #loadBalancers: LoadBalancers;

  constructor(
    cache: Cache<ServiceFacts | undefined>,
    slices: Cache<EndpointSliceFacts>,
    scope: WatcherScope,
  ) {
    super(services.kind, cache, scope);
    this.#services = cache;
    this.#ready = new ReadyEndpoints(slices);
    this.#loadBalancers = new LoadBalancers(scope, (key) => this.refresh(key));
  }

  override async start(): Promise<void> {
    await this.#ready.start((key) => {
      if (this.#services.get(key)?.isLocal) this.refresh(key);
    });
    await super.start();
  }

  protected carrierOf({ type }: ServiceFacts): Carrier {
    return type === 'NodePort' ? type : 'Service';
  }

  protected requestOf(key: string, service: ServiceFacts, { targets, side }: Directives): Request {
    const { object, type, external, internal, status } = service;
    const names = [...external, ...internal];
    if (type === 'LoadBalancer' && names.length > 0) {
      return this.#loadBalancers.request(key, object.uid, names, status);
    }
    this.forget(key);
    if (names.length === 0) return { desired: [], notes: [NOT_ANNOTATED] };
    if (targets) return { desired: names.map((name) => ({ name, targets })) };
    const reason = reasons['dns-service-unsupported'];
    if (type !== 'NodePort') {
      const detail = `Only LoadBalancer and NodePort Services are published, and this is a ${type}.`;
      return { desired: [], warnings: [{ reason, detail }] };
    }
    if (side === undefined && external.length > 0 && internal.length > 0) {
      const detail = 'A NodePort Service is not updated while it has external and internal names.';
      const desired = names.map((name) => ({ name, targets: [], hold: true }));
      return { desired, warnings: [{ reason, detail }] };
    }
    const alias = nodePortAlias(side ?? (external.length > 0 ? 'external' : 'internal'));
    const nodes = service.isLocal ? this.#ready.nodesOf(key) : undefined;
    return { desired: names.map((name) => ({ name, targets: [], alias, nodes })) };
  }

  protected forget(key: string): void {
    this.#loadBalancers.forget(key);
  }
}

import type { Watched } from '../../../cluster/live.js';
import type { Source } from '../../../cluster/source.js';
import { stringAt } from '../../../kube/json.js';
import { services } from '../../../kube/resources.js';
import { reasons } from '../reasons.js';
import { annotatedNames, type AnnotatedNames } from './annotations.js';
import { LoadBalancers, loadBalancerStatus, type LoadBalancerStatus } from './load-balancer.js';
import { workersAlias } from './node.js';
import {
  publisherOf,
  Watcher,
  type Publisher,
  type Request,
  type WatcherScope,
} from './watcher.js';

interface ServiceFacts extends Publisher, AnnotatedNames {
  readonly type: string;
  readonly status: LoadBalancerStatus;
}

export const serviceSource: Source<ServiceFacts | undefined> = {
  name: 'dns-services',
  resource: services,
  trim(raw) {
    const names = annotatedNames(raw);
    const publisher = names && publisherOf(services, raw);
    if (!names || !publisher) return undefined;
    const type = stringAt(raw, 'spec', 'type') ?? 'ClusterIP';
    return { ...publisher, ...names, type, status: loadBalancerStatus(raw) };
  },
};

/** Points a Service's annotated names at its load balancer or, for a NodePort, at the workers. */
export class ServiceController extends Watcher<ServiceFacts> {
  readonly #loadBalancers: LoadBalancers;

  constructor(cache: Watched<ServiceFacts | undefined>, scope: WatcherScope) {
    super(services, cache, scope);
    this.#loadBalancers = new LoadBalancers(scope, (key) => this.refresh(key));
  }

  protected requestOf(key: string, service: ServiceFacts): Request {
    const { claimant, type, external, internal, status } = service;
    const names = [...external, ...internal];
    if (type === 'LoadBalancer') {
      return this.#loadBalancers.request(key, claimant.uid, names, status);
    }
    this.forget(key);
    const reason = reasons['dns-service-unsupported'];
    if (type !== 'NodePort') {
      const detail = `Only LoadBalancer and NodePort Services are published, and this is a ${type}.`;
      return { wishes: [], complaints: [{ reason, detail }] };
    }
    if (external.length > 0 && internal.length > 0) {
      const detail = 'A NodePort Service is not updated while it has external and internal names.';
      const wishes = names.map((name) => ({ name, targets: [], hold: true }));
      return { wishes, complaints: [{ reason, detail }] };
    }
    const alias = workersAlias(external.length > 0 ? 'external' : 'internal');
    return { wishes: names.map((name) => ({ name, targets: [], alias })) };
  }

  protected forget(key: string): void {
    this.#loadBalancers.forget(key);
  }
}

import type { Watched } from '../../../cluster/live.js';
import type { Source } from '../../../cluster/source.js';
import type { Ingress } from '../../../kube/objects.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asString, itemsOf } from '../../../kube/unchecked.js';
import { LoadBalancers, loadBalancerStatus, type LoadBalancerStatus } from './load-balancer.js';
import {
  publisherOf,
  Watcher,
  type Publisher,
  type Request,
  type WatcherScope,
} from './watcher.js';

interface IngressFacts extends Publisher {
  readonly hosts: readonly string[];
  readonly status: LoadBalancerStatus;
}

const ingresses = namespacedResource('networking.k8s.io/v1', 'Ingress', 'ingresses');

export const ingressSource: Source<IngressFacts | undefined> = {
  name: 'dns-ingresses',
  resource: ingresses,
  trim(raw: Ingress) {
    const hosts = itemsOf(raw.spec?.rules).flatMap((rule) => asString(rule.host) || []);
    const publisher = hosts.length > 0 ? publisherOf(ingresses, raw) : undefined;
    return (
      publisher && { ...publisher, hosts: [...new Set(hosts)], status: loadBalancerStatus(raw) }
    );
  },
};

/** Points the host of every rule at the Ingress's load balancer. */
export class IngressController extends Watcher<IngressFacts> {
  readonly #loadBalancers: LoadBalancers;

  constructor(cache: Watched<IngressFacts | undefined>, scope: WatcherScope) {
    super(ingresses, cache, scope);
    this.#loadBalancers = new LoadBalancers(scope, (key) => this.refresh(key));
  }

  protected requestOf(key: string, { object, hosts, status }: IngressFacts): Request {
    return this.#loadBalancers.request(key, object.uid, hosts, status);
  }

  protected forget(key: string): void {
    this.#loadBalancers.forget(key);
  }
}

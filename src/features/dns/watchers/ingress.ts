import type { Source } from '../../../cluster/source.js';
import { annotationOf } from '../../../kube/metadata.js';
import type { Ingress } from '../../../kube/objects.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asString, itemsOf } from '../../../kube/unchecked.js';
import { externalDnsAnnotations, type Carrier } from './external-dns.js';
import { LoadBalancers, loadBalancerStatus, type LoadBalancerStatus } from './load-balancer.js';
import { quote, type Publisher, type Request } from './vetting.js';
import { publisherOf, Watcher, type Cache, type WatcherScope } from './watcher.js';

interface IngressFacts extends Publisher {
  readonly hosts: readonly string[];
  readonly className: string | undefined;
  readonly status: LoadBalancerStatus;
}

export const NO_HOSTS = 'None of its rules has a host.';

const ingresses = namespacedResource('networking.k8s.io/v1', 'Ingress', 'ingresses');

export const ingressSource: Source<IngressFacts | undefined> = {
  name: 'dns-ingresses',
  resource: ingresses,
  trim(raw: Ingress) {
    const hosts = itemsOf(raw.spec?.rules).flatMap((rule) => asString(rule.host) || []);
    const publisher =
      hosts.length > 0 || externalDnsAnnotations(raw) ? publisherOf(ingresses, raw) : undefined;
    const className =
      asString(raw.spec?.ingressClassName) || annotationOf(raw, 'kubernetes.io/ingress.class');
    return (
      publisher && {
        ...publisher,
        hosts: [...new Set(hosts)],
        className,
        status: loadBalancerStatus(raw),
      }
    );
  },
};

/** Points the host of every rule at the Ingress's load balancer. */
export class IngressController extends Watcher<IngressFacts> {
  readonly #loadBalancers: LoadBalancers;
  readonly #classes: readonly string[];

  constructor(cache: Cache<IngressFacts | undefined>, scope: WatcherScope) {
    super(ingresses.kind, cache, scope);
    this.#classes = scope.ingressClasses;
    this.#loadBalancers = new LoadBalancers(scope, (key) => this.refresh(key));
  }

  protected carrierOf(): Carrier {
    return 'Ingress';
  }

  protected override whyForeign({ className }: IngressFacts): string | undefined {
    if (this.#classes.length === 0 || this.#classes.includes(className ?? '')) return undefined;
    const has = className ? `the class ${quote(className)}` : 'no class';
    return `It has ${has}, and dns.ingressClasses allows only ${this.#classes.join(', ')}.`;
  }

  protected requestOf(key: string, { object, hosts, status }: IngressFacts): Request {
    const request = this.#loadBalancers.request(key, object.uid, hosts, status);
    return {
      ...request,
      desired: request.desired.map((each) => ({ ...each, isShareable: true })),
      notes: hosts.length > 0 ? [] : [NO_HOSTS],
    };
  }

  protected forget(key: string): void {
    this.#loadBalancers.forget(key);
  }
}

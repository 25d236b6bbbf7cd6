import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import type { Source } from '../../../cluster/source.js';
import { isTerminating } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { isFinished, nodeNameOf } from '../../../kube/pod.js';
import { pods } from '../../../kube/resources.js';
import { asString, itemsOf } from '../../../kube/unchecked.js';
import { MultiMap } from '../../../runtime/multimap.js';
import { addressTarget, type RecordTarget } from '../records.js';
import { annotatedNames, NO_NAMES, NOT_ANNOTATED, type AnnotatedNames } from './annotations.js';
import { externalDnsAnnotations, type Carrier } from './external-dns.js';
import { addressesOf, externalAlias, hasOptedOut } from './node.js';
import type { Publisher, Request } from './vetting.js';
import { publisherOf, Watcher, type Cache, type WatcherScope } from './watcher.js';

interface PodFacts extends Publisher, AnnotatedNames {
  readonly node: string;
  readonly addresses: readonly RecordTarget[];
  readonly terminating: boolean;
}

export const hostPodSource: Source<PodFacts | undefined> = {
  name: 'dns-pods',
  resource: pods,
  fields: [{ field: 'spec.hostNetwork', value: 'true' }],
  trim(raw: Pod) {
    const names = annotatedNames(raw) ?? (externalDnsAnnotations(raw) && NO_NAMES);
    const node = nodeNameOf(raw);
    const publisher = names && publisherOf(pods, raw);
    if (!names || !node || !publisher || isFinished(raw)) return undefined;
    const addresses = itemsOf(raw.status?.podIPs).flatMap(
      (entry) => addressTarget(asString(entry.ip) ?? '') ?? [],
    );
    return { ...publisher, ...names, node, addresses, terminating: isTerminating(raw) };
  },
};

/** Points a host-network pod's external names at its node, and its internal names at itself. */
export class PodController extends Watcher<PodFacts> {
  readonly #nodes: Cache<NodeFacts>;
  readonly #podsByNode = new MultiMap<string>();
  readonly #nodeByPod = new Map<string, string>();

  constructor(cache: Cache<PodFacts | undefined>, nodes: Cache<NodeFacts>, scope: WatcherScope) {
    super(pods.kind, cache, scope);
    this.#nodes = nodes;
  }

  override start(): Promise<void> {
    this.#nodes.onChange((node) => {
      for (const key of [...this.#podsByNode.get(node)]) this.refresh(key);
    });
    return super.start();
  }

  protected carrierOf(): Carrier {
    return 'Pod';
  }

  protected requestOf(key: string, pod: PodFacts): Request {
    this.forget(key);
    if (pod.external.length + pod.internal.length === 0)
      return { desired: [], notes: [NOT_ANNOTATED] };
    this.#podsByNode.add(pod.node, key);
    this.#nodeByPod.set(key, pod.node);
    const node = this.#nodes.get(pod.node);
    if (node === undefined) return { desired: [], notes: [`Its node ${pod.node} does not exist.`] };
    if (hasOptedOut(node))
      return { desired: [], notes: [`Its node ${pod.node} has the label ${EXCLUDE_LABEL}=true.`] };

    const standby = pod.terminating || node.notReady === true;
    const alias = externalAlias(node.name);
    const targets = servingAddresses(pod, node);
    // A pod that is starting has no address yet, which is nothing to warn of.
    const internal = pod.addresses.length > 0 ? pod.internal : [];
    return {
      desired: [
        ...pod.external.map((name) => ({ name, targets: [], alias, standby })),
        ...internal.map((name) => ({ name, targets, standby })),
      ],
      notes: internal === pod.internal ? [] : ['Its internal names wait for its address.'],
    };
  }

  protected forget(key: string): void {
    this.#podsByNode.delete(this.#nodeByPod.get(key) ?? '', key);
    this.#nodeByPod.delete(key);
  }
}

/** A node may list addresses that do not serve, and a dual-stack pod a family that its node lacks. */
function servingAddresses({ addresses }: PodFacts, node: NodeFacts): readonly RecordTarget[] {
  if (addresses.length === 1) return addresses;
  const internal = addressesOf(node, 'InternalIP');
  return addresses.filter(({ value }) => internal.some((target) => target.value === value));
}

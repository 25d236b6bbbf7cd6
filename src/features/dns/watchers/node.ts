import { EXCLUDE_LABEL } from '../../../admission/rule.js';
import type { NodeFacts } from '../../../cluster/nodes.js';
import { jsonEqual } from '../../../kube/json.js';
import { entryOf } from '../../../kube/unchecked.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { ADDRESS_TYPES, addressTarget, valuesOf, type RecordTarget } from '../records.js';
import type { Cache } from './watcher.js';

/** One node's share of an alias. */
interface Share {
  readonly targets: readonly RecordTarget[];
  readonly ready: boolean;
}

const EXCLUDE_FROM_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';
/** What Go's ParseBool takes for false. Any other value of the label excludes the node. */
const FALSE = /^(0|f|F|false|False|FALSE)$/;
const TO_BE_DELETED = 'ToBeDeletedByClusterAutoscaler';

export function externalAlias(node: string): string {
  return `the external addresses of node ${node}`;
}

export function nodePortAlias(side: 'external' | 'internal'): string {
  const type = side === 'external' ? 'ExternalIP' : 'InternalIP';
  return `the ${type} addresses of the nodes that a load balancer may use`;
}

export function addressesOf(node: NodeFacts, type: 'InternalIP' | 'ExternalIP'): RecordTarget[] {
  return node.addresses.flatMap((entry) =>
    entry.type === type ? (addressTarget(entry.address) ?? []) : [],
  );
}

/** Gives aliases their addresses. A node publishes no name of its own. */
export class NodeController {
  readonly #cache: Cache<NodeFacts>;
  /** By alias, then by node. */
  readonly #shares = new Map<string, Map<string, Share>>();
  readonly #resolved = new Map<string, readonly RecordTarget[]>();
  readonly #maxValuesPerSet: number;

  constructor(cache: Cache<NodeFacts>, maxValuesPerSet: number) {
    this.#cache = cache;
    this.#maxValuesPerSet = maxValuesPerSet;
  }

  async start(onAliasChange: (alias: string) => void): Promise<void> {
    this.#cache.onChange((node) => this.#refresh(node).forEach(onAliasChange));
    for (const node of this.#cache.keys()) {
      this.#refresh(node);
      await yieldToEventLoop();
    }
  }

  /** `only` limits it to those nodes. Otherwise it is remembered, so that planning a name costs the same in a cluster of any size. */
  resolve(alias: string, only?: readonly string[]): readonly RecordTarget[] {
    const shares = this.#shares.get(alias);
    if (shares === undefined) return [];
    if (only) return this.#targetsOf(only.flatMap((node) => shares.get(node) ?? []));
    const targets = this.#resolved.get(alias) ?? this.#targetsOf([...shares.values()]);
    this.#resolved.set(alias, targets);
    return targets;
  }

  #targetsOf(shares: readonly Share[]): RecordTarget[] {
    // When no node is ready, the fault is more likely the control plane's, so all of them count.
    const ready = shares.filter((share) => share.ready);
    const used = ready.length > 0 ? ready : shares;
    return ADDRESS_TYPES.flatMap((type) =>
      // Keep one more than the limit, so that the planner can tell that some were left out.
      valuesOf(used, type)
        .slice(0, this.#maxValuesPerSet + 1)
        .map((value) => ({ type, value })),
    );
  }

  /** Returns the aliases that changed. */
  #refresh(name: string): string[] {
    const cached = this.#cache.get(name);
    const node = cached && hasOptedOut(cached) ? undefined : cached;
    const internal = node ? addressesOf(node, 'InternalIP') : [];
    const external = node ? addressesOf(node, 'ExternalIP') : [];
    const balanced = node !== undefined && isBalancedTo(node);
    const aliases: [string, RecordTarget[]][] = [
      // An IPv6 address is reachable from outside as it is, so clouds list it only as internal.
      [externalAlias(name), [...external, ...internal.filter(({ type }) => type === 'AAAA')]],
      [nodePortAlias('external'), balanced ? external : []],
      [nodePortAlias('internal'), balanced ? internal : []],
    ];
    const ready = node?.notReady !== true;
    return aliases.flatMap(([alias, targets]) =>
      this.#setShare(alias, name, targets.length > 0 ? { targets, ready } : undefined) ? alias : [],
    );
  }

  #setShare(alias: string, node: string, share: Share | undefined): boolean {
    const shares = this.#shares.get(alias) ?? new Map<string, Share>();
    if (jsonEqual(shares.get(node), share)) return false;
    this.#resolved.delete(alias);
    if (share) shares.set(node, share);
    else shares.delete(node);
    if (shares.size > 0) this.#shares.set(alias, shares);
    else this.#shares.delete(alias);
    return true;
  }
}

export function hasOptedOut({ labels }: NodeFacts): boolean {
  return entryOf(labels, EXCLUDE_LABEL) === 'true';
}

/** The rule of Kubernetes' service controller. Roles and cordons play no part in it, and it leaves readiness to health checks. */
export function isBalancedTo({ labels, taints = [], terminating }: NodeFacts): boolean {
  const isExcluded = !FALSE.test(entryOf(labels, EXCLUDE_FROM_BALANCERS) ?? 'false');
  return !isExcluded && !terminating && !taints.some(({ key }) => key === TO_BE_DELETED);
}

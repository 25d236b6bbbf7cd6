import type * as api from '@kubernetes/client-node';
import { asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { reasons } from '../reasons.js';
import { addressTarget, hostTarget, type RecordTarget } from '../records.js';
import { quote, type Request } from './vetting.js';
import type { WatcherScope } from './watcher.js';

export interface LoadBalancerStatus {
  readonly targets: readonly RecordTarget[];
  readonly invalid: readonly string[];
}

interface LastStatus {
  readonly uid: string;
  /** The latest that were not empty. There are none if the status was empty when first seen. */
  readonly targets: readonly RecordTarget[];
  grace?: { over: boolean; readonly cancel: () => void };
}

type GraceScope = Pick<WatcherScope, 'clock' | 'signal' | 'graceMs'>;

const READERS = [
  ['ip', addressTarget],
  ['hostname', hostTarget],
] as const;

export function loadBalancerStatus(
  raw: Unchecked<{ status: Pick<api.V1IngressStatus, 'loadBalancer'> }>,
): LoadBalancerStatus {
  const targets: RecordTarget[] = [];
  const invalid: string[] = [];
  for (const entry of itemsOf(raw.status?.loadBalancer?.ingress)) {
    for (const [field, read] of READERS) {
      const text = asString(entry[field]);
      if (!text) continue;
      const target = read(text);
      if (target) targets.push(target);
      else invalid.push(text);
    }
  }
  return { targets, invalid };
}

/** Bridges the gap that a restarting ingress controller leaves in its objects' status. */
export class LoadBalancers {
  readonly #lastStatuses = new Map<string, LastStatus>();
  readonly #scope: GraceScope;
  readonly #onGraceOver: (key: string) => void;

  constructor(scope: GraceScope, onGraceOver: (key: string) => void) {
    this.#scope = scope;
    this.#onGraceOver = onGraceOver;
    scope.signal.addEventListener('abort', () => {
      for (const key of this.#lastStatuses.keys()) this.forget(key);
    });
  }

  /** Points each name at the object's load balancer. */
  request(key: string, uid: string, names: readonly string[], status: LoadBalancerStatus): Request {
    const { targets, grace } = this.#remember(key, uid, status.targets);
    // A new leader has no memory of the targets, so it holds on to what the zone has instead.
    const offer = grace?.over ? { targets: [] } : { targets, hold: grace !== undefined };
    return {
      desired: names.map((name) => ({ name, ...offer })),
      warnings: status.invalid.map((text) => ({
        reason: reasons['dns-target-invalid'],
        detail: `The load balancer's ${quote(text)} is not a valid address or host name.`,
      })),
    };
  }

  forget(key: string): void {
    this.#lastStatuses.get(key)?.grace?.cancel();
    this.#lastStatuses.delete(key);
  }

  #remember(key: string, uid: string, targets: readonly RecordTarget[]): LastStatus {
    if (targets.length > 0 || this.#lastStatuses.get(key)?.uid !== uid) this.forget(key);
    const last = this.#lastStatuses.get(key) ?? { uid, targets };
    this.#lastStatuses.set(key, last);
    if (targets.length === 0 && last.grace === undefined) {
      const cancel = this.#scope.clock.after(this.#scope.graceMs, () => {
        grace.over = true;
        this.#onGraceOver(key);
      });
      const grace = { over: false, cancel };
      last.grace = grace;
    }
    return last;
  }
}

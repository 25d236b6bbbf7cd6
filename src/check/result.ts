import type { Reader } from '../cluster/source.js';
import type { Assembly } from '../config/assembly.js';
import type { Config } from '../config/schema.js';
import type { Mesh } from '../features/slice/mesh/chain.js';
import type { UserCluster } from '../installation/cluster.js';
import type { Key } from '../kube/metadata.js';
import type { WebhookConfiguration } from '../kube/objects.js';

/** This is also the shape of `-o json`. */
export interface CheckResult {
  readonly name: string;
  /** `unknown`: it could not be checked, which is never the same as `ok`. */
  readonly status: 'ok' | 'warning' | 'failed' | 'unknown';
  readonly message: string;
  /** The command or page that mends it. Null when there is nothing to mend. */
  readonly remedy: string | null;
}

export type Result = Omit<CheckResult, 'name'>;

export interface ProbeResult extends Result {
  /** No dry run there could show anything: Berth neither changes nor can refuse a pod, or the namespace is going. */
  readonly isMoot?: true;
}

export const ok = (message: string): Result => ({ status: 'ok', message, remedy: null });
export const warning = (message: string, remedy: string): Result => ({
  status: 'warning',
  message,
  remedy,
});
export const failed = (message: string, remedy: string): Result => ({
  status: 'failed',
  message,
  remedy,
});
export const unknown = (message: string, remedy: string | null = null): Result => ({
  status: 'unknown',
  message,
  remedy,
});

export const REAPPLY = 'Run helm upgrade again, or sync the chart, to restore it.';

/** What a check needs is not there. The check is then `unknown`. */
export class CannotCheck extends Error {}

/** The cluster as the checks see it. The functions throw for what is missing or may not be read. */
export interface CheckContext extends UserCluster {
  readonly reader: Reader;
  readonly registrations: () => readonly WebhookConfiguration[];
  readonly installed: () => Installed;
  readonly mesh: () => Promise<Mesh>;
}

export interface Installed extends Assembly {
  readonly config: Config;
  /** The ConfigMap. The chart gives the Service, the Deployment and the account the same key. */
  readonly release: Key & { readonly namespace: string };
}

import { parseDuration } from '../kube/duration.js';

/** kubectl's connection flags, as they were typed. */
export interface ClusterFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroup?: readonly string[];
  readonly requestTimeout?: string;
}

/** 24 days. Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** In milliseconds. As in kubectl, a whole number is seconds and zero is no limit. */
export function parseRequestTimeout(text = ''): number | undefined {
  const milliseconds = /^\d+$/.test(text) ? Number(text) * 1000 : (parseDuration(text) ?? -1);
  if (milliseconds < 0) return undefined;
  return Math.min(milliseconds || Infinity, LONGEST_TIMER_MS);
}

/** The words that make another command reach the same cluster, as the same user. */
export function kubectlOptionsOf(flags: ClusterFlags): string[] {
  return Object.entries({
    '--kubeconfig': flags.kubeconfig,
    '--context': flags.context,
    '--as': flags.as,
    '--as-group': flags.asGroup,
    '--request-timeout': flags.requestTimeout,
  }).flatMap(([flag, values = []]) => [values].flat().flatMap((value) => [flag, value]));
}

export interface BackoffPolicy {
  readonly firstMs: number;
  readonly longestMs: number;
}

/** The wait after the nth failure in a row. It is jittered so that retries do not arrive together. */
export function backoffDelay(policy: BackoffPolicy, failures: number): number {
  const ceiling = Math.min(policy.firstMs * 2 ** (failures - 1), policy.longestMs);
  return ceiling * (0.5 + Math.random() / 2);
}

export interface BackoffPolicy {
  readonly initialMs: number;
  readonly maxMs: number;
}

/** The wait after the nth failure in a row. It is jittered so that retries do not arrive together. */
export function backoffDelay(policy: BackoffPolicy, failures: number): number {
  const ceiling = Math.min(policy.initialMs * 2 ** (failures - 1), policy.maxMs);
  return ceiling * (0.5 + Math.random() / 2);
}

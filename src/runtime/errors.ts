/** Something the user gave us is wrong. The message alone must be enough to fix it. */
export class InputError extends Error {
  override readonly name: string = 'InputError';
}

/** The cluster, the network or the host failed us. The message names the cause. */
export class UnavailableError extends Error {
  override readonly name: string = 'UnavailableError';
}

/** A request went past a limit that keeps one feature or namespace from starving the others. */
export class BudgetError extends UnavailableError {}

export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null || !('message' in error)) return String(error);
  // A refused connection to a dual-stack name is an AggregateError with a code and no message.
  return String(error.message) || (codeOf(error) ?? 'unknown error');
}

/** The `code` of a Node system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  const hasCode = typeof error === 'object' && error !== null && 'code' in error;
  return hasCode && typeof error.code === 'string' ? error.code : undefined;
}

import { UnavailableError } from '../runtime/errors.js';

/** The API server answered with an error status. */
export class ApiError extends UnavailableError {
  readonly status: number;
  /** What `Retry-After` asked for, or 0. */
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The API server answered 403. */
export class ForbiddenError extends ApiError {
  /** What was denied, without the request that drew it. */
  readonly denial: string;
  /** The API server's own code refused it, such as RBAC or a quota, and no webhook or admission policy. */
  readonly isBuiltIn: boolean;

  constructor(message: string, denial = message, isBuiltIn = false) {
    super(403, message);
    this.isBuiltIn = isBuiltIn;
    this.denial = denial;
  }
}

/**
 * For a read that its caller can do without. `right` replaces the API server's message with a shorter
 * one: "you may not `right`".
 */
export async function orForbidden<T>(
  read: Promise<T>,
  right?: string,
): Promise<T | ForbiddenError> {
  try {
    return await read;
  } catch (error) {
    if (!(error instanceof ForbiddenError)) throw error;
    return right === undefined ? error : new ForbiddenError(`you may not ${right}`);
  }
}

/** The request's own time limit ran out. */
export class TimeoutError extends UnavailableError {}

/** The response was larger than the request's `maxBytes`, and was not read. */
export class TooLargeError extends UnavailableError {}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`, like controller-runtime's IgnoreNotFound: any other error is thrown again. */
export function ignoreStatus(status: number): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, status)) throw error;
  };
}

export function retryAfterMs(error: unknown): number {
  return error instanceof ApiError ? error.retryAfterMs : 0;
}

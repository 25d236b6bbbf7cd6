import { UnavailableError } from '../runtime/errors.js';

/** The API server answered with an error status. */
export class ApiError extends UnavailableError {
  override readonly name: string = 'ApiError';
  readonly status: number;
  /** What `Retry-After` asked for, or 0. */
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The request's own time limit ran out. */
export class TimeoutError extends UnavailableError {
  override readonly name: string = 'TimeoutError';
}

/** The response was larger than the request's `maxBytes`, and was not read. */
export class TooLargeError extends UnavailableError {}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function retryAfterMs(error: unknown): number {
  return error instanceof ApiError ? error.retryAfterMs : 0;
}

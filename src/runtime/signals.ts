import { once, setMaxListeners } from 'node:events';

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/**
 * A controller that also aborts with `parent`. Abort it when done, to detach it.
 * `AbortSignal.any` would do, but on Node 20 it leaks when the parent is long-lived.
 */
export function childController(parent?: AbortSignal): AbortController {
  const child = new AbortController();
  // Every request and sleep in progress adds a listener, so Node's leak warning would be a false alarm.
  setMaxListeners(0, child.signal);
  if (parent?.aborted) child.abort();
  if (parent === undefined || parent.aborted) return child;
  const abort = (): void => child.abort();
  parent.addEventListener('abort', abort, { once: true });
  child.signal.addEventListener('abort', () => parent.removeEventListener('abort', abort));
  return child;
}

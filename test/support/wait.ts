import { setTimeout } from 'node:timers/promises';

/** Retries `check` until it stops throwing, and returns its result. At the limit, throws its last error. */
export async function eventually(check, { timeoutMs = 60_000, intervalMs = 50 } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (let pause = intervalMs; ; pause = Math.min(pause * 1.3, intervalMs * 6)) {
    try {
      return await check();
    } catch (error) {
      if (error?.fatal || performance.now() > deadline) throw error;
    }
    await setTimeout(pause);
  }
}

/** Waits until `condition` returns something truthy, and returns that. */
export function until(description, condition, options) {
  return eventually(async () => {
    const result = await condition();
    if (!result) throw new Error(`timed out waiting until ${description}`);
    return result;
  }, options);
}

/** Maps over `items` with at most `limit` calls in progress. */
export async function inParallel(items, limit, action) {
  const results = [];
  const queue = [...items].entries();
  const work = async () => {
    for (const [index, item] of queue) results[index] = await action(item, index);
  };
  await Promise.all(Array.from({ length: limit }, work));
  return results;
}

/** Background work shares the event loop with admission, so it runs for at most this long at a time. */
const TIME_BUDGET_MS = 8;

// There is one event loop, so there is one budget, however many loops are drawing on it.
let budgetStart = -Infinity;
const waiting: (() => void)[] = [];

function resumeNext(): void {
  budgetStart = performance.now();
  waiting.shift()?.();
  if (waiting.length > 0) setImmediate(resumeNext);
}

/** Await this in every turn of a long loop. It lets I/O run when the budget is spent. */
export function yieldToEventLoop(): Promise<void> {
  if (performance.now() - budgetStart < TIME_BUDGET_MS) return Promise.resolve();
  if (waiting.length === 0) setImmediate(resumeNext);
  return new Promise((resolve) => waiting.push(resolve));
}

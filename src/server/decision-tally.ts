import type { Verdict } from '../admission/verdict.js';
import type { Metrics } from '../runtime/metrics.js';
import type { Reason } from '../runtime/reasons.js';
import { serverMetrics } from './metrics.js';

interface Entry {
  readonly feature: string;
  readonly result: string;
  /** As in the log: `result:code`. */
  readonly summary: string;
  unreported: number;
}

/** Counts decisions, and tells prom-client at each scrape, because it hashes the labels on every call. */
export class DecisionTally {
  readonly #byReason = new Map<Reason, Entry[]>();

  constructor(metrics: Metrics) {
    const counter = metrics.counter(serverMetrics.decisions);
    metrics.beforeScrape(() => {
      for (const [{ code }, entries] of this.#byReason) {
        for (const entry of entries) {
          counter.inc(
            { feature: entry.feature, result: entry.result, reason: code },
            entry.unreported,
          );
          entry.unreported = 0;
        }
      }
    });
  }

  /** Returns the decision's summary for the log. */
  count({ feature, result, reason }: Verdict): string {
    const entries = this.#byReason.get(reason) ?? [];
    let entry = entries.find((known) => known.feature === feature && known.result === result);
    if (entry === undefined) {
      entry = { feature, result, summary: `${result}:${reason.code}`, unreported: 0 };
      this.#byReason.set(reason, [...entries, entry]);
    }
    entry.unreported += 1;
    return entry.summary;
  }
}

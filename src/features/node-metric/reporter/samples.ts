import type * as api from '@kubernetes/client-node';
import { EXPIRATION_SECONDS } from '../../../cluster/node-metrics.js';
import { NANOS_PER_UNIT, parseQuantity } from '../../../kube/quantity.js';
import { asString, type Unchecked } from '../../../kube/unchecked.js';

/** One reading of a node. Both amounts are safe integers, so a double holds them exactly. */
export interface Sample {
  /** When it was measured, in milliseconds since the epoch. */
  readonly time: number;
  readonly nanocores: number;
  readonly bytes: number;
}

/** Reads an item of `metrics.k8s.io`. Undefined if any part is missing or makes no sense. */
export function readSample(item: Unchecked<api.NodeMetric>): Sample | undefined {
  const cpu = parseQuantity(item.usage?.cpu);
  const memory = parseQuantity(item.usage?.memory);
  if (cpu === undefined || memory === undefined || cpu < 0n || memory < 0n) return undefined;
  const sample = {
    time: Date.parse(asString(item.timestamp) ?? ''),
    nanocores: Number(cpu),
    bytes: Number((memory + NANOS_PER_UNIT - 1n) / NANOS_PER_UNIT),
  };
  return Object.values(sample).every(Number.isSafeInteger) ? sample : undefined;
}

/** An hour of metrics-server at its finest resolution, 10 s, is 360. */
const MAX_SAMPLES = 400;
const MAX_EXACT_WINDOW_MS = 3_600_000;

/** Oldest first. It holds columns of doubles, which take a quarter of the memory of objects. */
class Series {
  readonly #times: number[] = [];
  readonly #nanocores: number[] = [];
  readonly #bytes: number[] = [];

  get newestTime(): number {
    return this.#times.at(-1) ?? -Infinity;
  }

  /** Also forgets what is more than `spanMs` older, and whatever is over the limit. */
  add({ time, nanocores, bytes }: Sample, spanMs: number): void {
    this.#times.push(time);
    this.#nanocores.push(nanocores);
    this.#bytes.push(bytes);
    const unwanted = Math.max(this.#indexAfter(time - spanMs), this.#times.length - MAX_SAMPLES);
    for (const column of [this.#times, this.#nanocores, this.#bytes]) column.splice(0, unwanted);
  }

  /** `spacingMs` is how far apart its samples were meant to be. */
  after(time: number, spacingMs = 0): Readings {
    const first = this.#indexAfter(time);
    let spanMs = 0;
    for (let index = first + 1; index < this.#times.length; index++) {
      const step = (this.#times[index] as number) - (this.#times[index - 1] as number);
      if (step <= spacingMs + EXPIRATION_SECONDS * 1000) spanMs += step;
    }
    return {
      spanMs,
      nanocores: this.#nanocores.slice(first),
      bytes: this.#bytes.slice(first),
    };
  }

  #indexAfter(time: number): number {
    return this.#times.findLastIndex((other) => other <= time) + 1;
  }
}

export interface Readings {
  /** From the first to the last, less any outage: a gap in which a sample would have expired. */
  readonly spanMs: number;
  readonly nanocores: readonly number[];
  readonly bytes: readonly number[];
}

/** One node's samples, in bounded memory however long its windows are. */
export class History {
  /** Every sample, for windows of up to an hour. */
  readonly #recent = new Series();
  /** Evenly spaced samples, only if some window is longer. */
  #thinned: Series | undefined;
  #spacingMs = 0;

  get newestTime(): number {
    return this.#recent.newestTime;
  }

  /** metrics-server repeats a sample until its next scrape, so one that is not newer is dropped. */
  add(sample: Sample, longestWindowMs: number): void {
    if (sample.time <= this.newestTime) return;
    this.#recent.add(sample, Math.min(longestWindowMs, MAX_EXACT_WINDOW_MS));
    if (longestWindowMs <= MAX_EXACT_WINDOW_MS) {
      this.#thinned = undefined;
      return;
    }
    this.#thinned ??= new Series();
    this.#spacingMs = longestWindowMs / MAX_SAMPLES;
    if (sample.time - this.#thinned.newestTime >= this.#spacingMs)
      this.#thinned.add(sample, longestWindowMs);
  }

  /** The window that ends with the newest sample. It is never empty once there is one. */
  window(lengthMs: number): Readings {
    const start = this.newestTime - lengthMs;
    const long =
      lengthMs > MAX_EXACT_WINDOW_MS ? this.#thinned?.after(start, this.#spacingMs) : undefined;
    return long?.bytes.length ? long : this.#recent.after(start);
  }
}

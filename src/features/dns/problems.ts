import type { ControllerContext } from '../../controller/controller.js';
import type { EventContent } from '../../controller/events.js';
import { formatKey } from '../../kube/metadata.js';
import { repeat } from '../../runtime/clock.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import { MultiMap } from '../../runtime/multimap.js';
import { eventReasonOf, type Reason } from '../../runtime/reasons.js';
import type { SourceObject } from './endpoints.js';
import { dnsMetrics } from './metrics.js';
import { problemReasons } from './reasons.js';

export interface Problem {
  readonly reason: Reason;
  /** A sentence that names the name. It must not vary while the problem stays the same. */
  readonly detail: string;
  /** The object that gets the Event. A name that is being removed has none. */
  readonly object?: SourceObject | undefined;
  /** It affects a whole zone and was logged for the zone. */
  readonly logged?: boolean;
}

/** Events expire after an hour, and the recorder ignores a repeat within half of one. */
const REPEAT_MS = 40 * 60_000;

/** For one object and reason. Events share one queue, so a flood would hold up every other namespace's. */
const MAX_EVENTS = 3;

type ReporterContext = Pick<ControllerContext, 'clock' | 'log' | 'metrics' | 'signal' | 'events'>;

/** The problems that hold now. A new one gives an Event and a log line, and all count in a gauge. */
export class ProblemReporter {
  readonly #context: ReporterContext;
  readonly #byTopic = new Map<string, ReadonlyMap<string, Problem>>();
  /** By object and reason: the details that have an Event. */
  readonly #recorded = new MultiMap<string>();

  constructor(context: ReporterContext) {
    this.#context = context;
  }

  /** Replaces all that is known about `topic`, which is an object or a name. */
  set(topic: string, problems: readonly Problem[]): void {
    const known = this.#byTopic.get(topic);
    const current = new Map(
      problems.map((problem) => [`${problem.object?.uid} ${problem.detail}`, problem]),
    );
    if (current.size > 0) this.#byTopic.set(topic, current);
    else this.#byTopic.delete(topic);
    for (const [id, problem] of known ?? []) if (!current.has(id)) this.#end(problem);
    for (const [id, problem] of current) {
      if (known?.has(id)) continue;
      if (!problem.logged) this.#log(problem);
      this.#record(problem);
    }
  }

  async run(): Promise<void> {
    const { clock, metrics, signal } = this.#context;
    const gauge = metrics.gauge(dnsMetrics.problems);
    metrics.beforeScrape(() => {
      const counts = new Map(Object.keys(problemReasons).map((code) => [code, 0]));
      for (const { reason } of this.#all()) {
        counts.set(reason.code, (counts.get(reason.code) ?? 0) + 1);
      }
      for (const [reason, count] of counts) gauge.set({ reason }, count);
    }, signal);

    await repeat(clock, REPEAT_MS, signal, async () => {
      for (const problem of this.#all()) {
        this.#record(problem);
        await yieldToEventLoop();
      }
    });
    gauge.reset();
  }

  *#all(): Generator<Problem> {
    for (const problems of this.#byTopic.values()) yield* problems.values();
  }

  #log({ reason, detail, object }: Problem): void {
    const reference = object && `${object.resource.kind} ${formatKey(object)}`;
    this.#context.log[reason.warn ? 'warn' : 'info'](
      { reason: reason.code, object: reference },
      detail,
    );
  }

  #record(problem: Problem): void {
    const { reason, detail, object } = problem;
    if (object === undefined) return;
    const recorded = this.#recorded.get(groupOf(problem));
    const type = reason.warn ? 'Warning' : 'Normal';
    const { events } = this.#context;
    if (recorded.size >= MAX_EVENTS && !recorded.has(detail)) {
      const message = `More of its names have problems than are shown. Run berth explain on it, or read Berth's log.`;
      const event = {
        type,
        reason: 'DnsEventsLimited',
        message,
        topic: `limited ${type}`,
      } as const;
      return events.record(object.resource, object, event);
    }
    this.#recorded.add(groupOf(problem), detail);
    events.record(object.resource, object, eventOf(problem));
  }

  #end(problem: Problem): void {
    const { detail, object } = problem;
    if (object === undefined || !this.#recorded.get(groupOf(problem)).has(detail)) return;
    this.#recorded.delete(groupOf(problem), detail);
    this.#context.events.end(object.resource, object, eventOf(problem));
  }
}

function eventOf({ reason, detail }: Problem): EventContent {
  const message = reason.remedy ? `${detail} ${reason.remedy}` : detail;
  return { type: reason.warn ? 'Warning' : 'Normal', reason: eventReasonOf(reason), message };
}

function groupOf({ object, reason }: Problem): string {
  return `${object?.uid} ${reason.code}`;
}

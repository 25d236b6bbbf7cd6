import type { ControllerContext } from '../../controller/controller.js';
import { formatKey } from '../../kube/metadata.js';
import { repeat } from '../../runtime/clock.js';
import type { Reason } from '../../runtime/reasons.js';
import { dnsMetrics } from './metrics.js';
import { ObjectEvents, type EventContext, type Subject } from './object-events.js';
import { problemReasons } from './reasons.js';

export interface Problem {
  readonly reason: Reason;
  /** A sentence that names the name. It must not vary while the problem stays the same. */
  readonly detail: string;
  /** The object that gets the Event. A name that is being removed has none. */
  readonly object?: Subject | undefined;
  /** It affects a whole zone and was logged for the zone. */
  readonly logged?: boolean;
}

/** Events expire after an hour, and the recorder ignores a repeat within half of one. */
const REPEAT_MS = 40 * 60_000;

/** A name that is in the zone, and the objects that it answers for. */
interface Published {
  readonly name: string;
  readonly objects: readonly Subject[];
}

type ReporterContext = EventContext & Pick<ControllerContext, 'log' | 'metrics'>;

/** The problems that hold now. A new one gives an Event and a log line, and all count in a gauge. */
export class ProblemReporter {
  readonly #context: ReporterContext;
  readonly #events: ObjectEvents;
  readonly #byTopic = new Map<string, ReadonlyMap<string, Problem>>();
  readonly #publishedByTopic = new Map<string, Published>();

  constructor(context: ReporterContext) {
    this.#context = context;
    this.#events = new ObjectEvents(context);
  }

  /** Replaces all that is known about `topic`, which is an object or a name. */
  set(topic: string, problems: readonly Problem[], published?: Published): void {
    const known = this.#byTopic.get(topic);
    const current = new Map(
      problems.map((problem) => [`${problem.object?.uid} ${problem.detail}`, problem]),
    );
    if (current.size > 0) this.#byTopic.set(topic, current);
    else this.#byTopic.delete(topic);
    for (const [id, { object, reason, detail }] of known ?? [])
      if (object && !current.has(id)) this.#events.ended(object, reason, detail);
    for (const [id, problem] of current) {
      if (known?.has(id)) continue;
      if (!problem.logged) this.#log(problem);
      if (problem.object) this.#events.began(problem.object, problem.reason, problem.detail);
    }
    this.#setPublished(topic, published?.objects.length ? published : undefined);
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

    await Promise.all([
      this.#events.run(),
      repeat(clock, REPEAT_MS, signal, () => this.#events.renew()),
    ]);
    gauge.reset();
  }

  #setPublished(topic: string, after: Published | undefined): void {
    const before = this.#publishedByTopic.get(topic);
    if (after) this.#publishedByTopic.set(topic, after);
    else this.#publishedByTopic.delete(topic);
    if (before)
      for (const object of onlyIn(before, after)) this.#events.unpublished(object, before.name);
    if (after)
      for (const object of onlyIn(after, before)) this.#events.published(object, after.name);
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
}

function onlyIn(one: Published, other: Published | undefined): Subject[] {
  const uids = new Set(other?.objects.map(({ uid }) => uid));
  return one.objects.filter(({ uid }) => !uids.has(uid));
}

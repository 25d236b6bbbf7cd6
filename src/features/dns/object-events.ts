import type { ControllerContext } from '../../controller/controller.js';
import type { EventContent } from '../../controller/events.js';
import { isTerminating, identityOf, type Identity } from '../../kube/metadata.js';
import type { Resource } from '../../kube/resources.js';
import { repeat } from '../../runtime/clock.js';
import { eventReasonOf, type Reason } from '../../runtime/reasons.js';
import { reasons } from './reasons.js';

/** An object that can be given an Event. */
export interface Subject extends Identity {
  readonly resource: Resource;
}

export type EventContext = Pick<ControllerContext, 'clock' | 'signal' | 'events' | 'client'>;

/** What holds for one object now. */
interface Standing {
  readonly object: Subject;
  readonly names: Set<string>;
  readonly problems: Map<Reason, Occurrences>;
  /** The latest Event that listed its names. */
  summary?: EventContent | undefined;
  /** The Event which says that some of its problems have none. */
  limited?: EventContent | undefined;
}

/** One object's problems of one reason, by their details. */
interface Occurrences {
  /** Two of its names may give the same detail. */
  readonly counts: Map<string, number>;
  readonly recorded: Set<string>;
}

const LIMITED = {
  reason: 'DnsEventsLimited',
  message: "It has more problems than are shown. Run berth explain on it, or read Berth's log.",
} as const;

/** For one object and reason. Events share one queue, so a flood would hold up every other namespace's. */
const MAX_EVENTS = 3;
/** Enough for every annotation that external-dns documents. */
const MAX_ANNOTATION_EVENTS = 25;
/** Events have their time in whole seconds, and a summary must come after the warning that it outdates. */
const SETTLE_MS = 1000;
/** A new leader sums up every object, and that must not delay warnings either. */
const SUMMARIES_PER_SECOND = 50;
const NAMES_SHOWN = 3;

/**
 * Keeps an object's Events true. A problem gets its Event at once, which is marked as over when it ends.
 * Once the object has settled, one more Event sums it up, so that the newest is never an outdated warning.
 */
export class ObjectEvents {
  readonly #context: EventContext;
  readonly #byUid = new Map<string, Standing>();
  /** The objects to sum up, each with the time at which that is due, earliest first. */
  readonly #due = new Map<string, number>();

  constructor(context: EventContext) {
    this.#context = context;
  }

  published(object: Subject, name: string): void {
    this.#standingOf(object).names.add(name);
    this.#changed(object);
  }

  unpublished(object: Subject, name: string): void {
    this.#standingOf(object).names.delete(name);
    this.#changed(object);
  }

  began(object: Subject, reason: Reason, detail: string): void {
    const standing = this.#standingOf(object);
    const occurrences = standing.problems.get(reason) ?? {
      counts: new Map<string, number>(),
      recorded: new Set<string>(),
    };
    standing.problems.set(reason, occurrences);
    occurrences.counts.set(detail, (occurrences.counts.get(detail) ?? 0) + 1);
    this.#recordProblem(standing, reason, detail);
    if (standing.summary === undefined) return;
    this.#context.events.end(object.resource, object, standing.summary);
    standing.summary = undefined;
    this.#changed(object);
  }

  ended(object: Subject, reason: Reason, detail: string): void {
    const { problems } = this.#standingOf(object);
    const occurrences = problems.get(reason);
    if (occurrences === undefined) return;
    const { counts, recorded } = occurrences;
    const left = (counts.get(detail) ?? 0) - 1;
    if (left > 0) return void counts.set(detail, left);
    counts.delete(detail);
    if (counts.size === 0) problems.delete(reason);
    if (recorded.delete(detail))
      this.#context.events.end(object.resource, object, eventOf(reason, detail));
    this.#changed(object);
  }

  /** Records every problem again, before its Event expires. */
  renew(): void {
    for (const { object, problems } of this.#byUid.values()) {
      for (const { recorded } of problems.values()) recorded.clear();
      if (problems.size > 0) this.#changed(object);
    }
  }

  run(): Promise<void> {
    const { clock, signal } = this.#context;
    return repeat(clock, SETTLE_MS / 2, signal, async () => {
      const ripe: string[] = [];
      for (const [uid, dueAt] of this.#due) {
        if (dueAt > clock.monotonic() || ripe.length >= SUMMARIES_PER_SECOND / 2) break;
        this.#due.delete(uid);
        ripe.push(uid);
      }
      await Promise.all(ripe.map((uid) => this.#sumUp(uid)));
    });
  }

  #standingOf(object: Subject): Standing {
    const standing = this.#byUid.get(object.uid) ?? {
      object,
      names: new Set(),
      problems: new Map(),
    };
    this.#byUid.set(object.uid, standing);
    return standing;
  }

  #changed({ uid }: Subject): void {
    this.#due.delete(uid);
    this.#due.set(uid, this.#context.clock.monotonic() + SETTLE_MS);
  }

  async #sumUp(uid: string): Promise<void> {
    const standing = this.#byUid.get(uid);
    if (standing === undefined) return;
    const { object, names, problems } = standing;
    const { events } = this.#context;
    const earlier = standing.summary;
    standing.summary =
      names.size > 0 ? summaryEvent(reasons['dns-published'], summaryOf(standing)) : undefined;
    if (standing.summary) events.record(object.resource, object, standing.summary);
    this.#recordRemaining(standing);
    if (names.size > 0) return;
    if (problems.size > 0) return earlier && events.end(object.resource, object, earlier);
    this.#byUid.delete(uid);
    const reason = reasons['dns-nothing-published'];
    if ((await this.#exists(object)) && !this.#byUid.has(uid))
      events.record(object.resource, object, summaryEvent(reason, reason.summary));
  }

  /** A problem that had no room for its Event gets one when another ends. */
  #recordRemaining(standing: Standing): void {
    const { object, problems, limited } = standing;
    standing.limited = undefined;
    for (const [reason, { counts }] of problems)
      for (const detail of counts.keys()) this.#recordProblem(standing, reason, detail);
    if (limited && !standing.limited) this.#context.events.end(object.resource, object, limited);
  }

  #recordProblem(standing: Standing, reason: Reason, detail: string): void {
    const { object, problems } = standing;
    const { events } = this.#context;
    const recorded = problems.get(reason)?.recorded;
    if (recorded === undefined || recorded.has(detail)) return;
    if (recorded.size < limitOf(reason)) {
      recorded.add(detail);
      events.record(object.resource, object, eventOf(reason, detail));
    } else if (!standing.limited) {
      standing.limited = { ...eventOf(reason, detail), ...LIMITED };
      events.record(object.resource, object, standing.limited);
    }
  }

  /** The caches cannot tell a deleted object from one that has opted out. Events are best effort, so an error means no. */
  async #exists(object: Subject): Promise<boolean> {
    const { client, signal } = this.#context;
    const stored = await client.get(object.resource, object, { signal }).catch(() => undefined);
    return stored !== undefined && identityOf(stored).uid === object.uid && !isTerminating(stored);
  }
}

function eventOf(reason: Reason, detail: string): EventContent {
  const message = reason.remedy ? `${detail} ${reason.remedy}` : detail;
  return { type: reason.warn ? 'Warning' : 'Normal', reason: eventReasonOf(reason), message };
}

/** Summaries share a topic, so each takes the place of the one before. */
function summaryEvent(reason: Reason, detail: string): EventContent {
  return { ...eventOf(reason, detail), topic: 'dns' };
}

function limitOf(reason: Reason): number {
  return reason === reasons['dns-annotation-ignored'] ? MAX_ANNOTATION_EVENTS : MAX_EVENTS;
}

function summaryOf({ names, problems }: Standing): string {
  const shown = [...names].sort().slice(0, NAMES_SHOWN).join(', ');
  const more = names.size > NAMES_SHOWN ? ` and ${names.size - NAMES_SHOWN} more` : '';
  const left = [...problems.keys()].map(eventReasonOf).sort().join(', ');
  return `Published ${shown}${more}.${left && ` These still hold: ${left}.`}`;
}

import { createHash } from 'node:crypto';
import { hasStatus, ignoreStatus } from '../cluster/api-errors.js';
import type { Writer } from '../cluster/writer.js';
import type { BerthKey } from '../kube/berth-keys.js';
import type { Identity } from '../kube/metadata.js';
import { apiVersionOf, events, type Resource } from '../kube/resources.js';
import { BoundedMap } from '../runtime/bounded-map.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import type { EventReason, EventType } from './event-reasons.js';
import { WorkQueue } from './work-queue.js';

export const EVENT_SOURCE = 'berth';
/** These two tell `berth explain` which Events no longer hold. Of one topic, only the latest does. */
export const TOPIC_ANNOTATION = 'berth.dev/topic' satisfies BerthKey;
export const ENDED_ANNOTATION = 'berth.dev/ended' satisfies BerthKey;

export interface EventContent<Type extends EventType = EventType> {
  readonly type: Type;
  /** Declare a new one in `event-reasons.ts`. */
  readonly reason: EventReason<Type>;
  readonly message: string;
  /** Only the latest Event of a topic is remembered for de-duplication. The default topic is the reason. */
  readonly topic?: string;
}

type AnyContent = Omit<EventContent, 'reason'> & { readonly reason: string };

interface PendingEvent {
  readonly resource: Resource;
  readonly object: Identity;
  readonly content: AnyContent;
  /** `end` marks the stored Event as over. `both` is for one that was over before it could be written. */
  readonly action: 'record' | 'end' | 'both';
  attempts: number;
}

/** Events expire after an hour by default, so one that is still true is recorded again after 30 minutes. */
const REPEAT_AFTER_MS = 30 * 60_000;
const MAX_REMEMBERED = 20_000;
const MAX_PENDING = 20_000;
const MAX_ATTEMPTS = 5;
/** The API's limit for the note of an Event. */
const MAX_MESSAGE_LENGTH = 1024;

/** Writes Events in the background, at best effort, and skips one that repeats the last on its topic. */
export class EventRecorder {
  readonly #env: Environment;
  readonly #writer: Writer;
  readonly #queue: WorkQueue;
  readonly #pending = new Map<string, PendingEvent>();
  /** The latest Event for each object and topic. */
  readonly #latest = new BoundedMap<string, { name: string; at: number }>(MAX_REMEMBERED);

  constructor(
    env: Environment & { readonly signal: AbortSignal },
    writer: Writer,
    queueName = 'events',
  ) {
    this.#env = env;
    this.#writer = writer;
    this.#queue = new WorkQueue(env, {
      name: queueName,
      concurrency: 4,
      reconcile: (name) => this.#deliver(name),
    });
  }

  run(): Promise<void> {
    return this.#queue.run();
  }

  record<Type extends EventType>(
    resource: Resource,
    { namespace, name: objectName, uid }: Identity,
    content: EventContent<Type>,
  ): void {
    const object = { namespace, name: objectName, uid };
    const { topic, name } = namesOf(object, content);
    const at = this.#env.clock.monotonic();
    const latest = this.#latest.get(topic);
    if (latest?.name === name && at - latest.at < REPEAT_AFTER_MS) return;
    if (this.#pending.size >= MAX_PENDING) return;

    this.#latest.dropExpired((earlier) => at - earlier.at >= REPEAT_AFTER_MS);
    this.#latest.set(topic, { name, at });
    this.#pending.set(name, { resource, object, content, action: 'record', attempts: 0 });
    this.#queue.add(name);
  }

  /** Marks a recorded Event as no longer true. It would otherwise stand until it expires. */
  end(
    resource: Resource,
    { namespace, name: objectName, uid }: Identity,
    content: EventContent,
  ): void {
    const object = { namespace, name: objectName, uid };
    const { topic, name } = namesOf(object, content);
    if (this.#latest.get(topic)?.name === name) this.#latest.delete(topic);
    if (this.#pending.size >= MAX_PENDING) return;
    const action = (this.#pending.get(name)?.action ?? 'end') === 'end' ? 'end' : 'both';
    this.#pending.set(name, { resource, object, content, action, attempts: 0 });
    this.#queue.add(name);
  }

  async #deliver(name: string): Promise<void> {
    const event = this.#pending.get(name);
    if (event === undefined) return;
    try {
      await this.#write(name, event);
    } catch (error) {
      // 403 and 404 come from a namespace that is going away, or from RBAC. A retry would not help.
      if (!hasStatus(error, 403, 404, 422) && ++event.attempts < MAX_ATTEMPTS) throw error;
      this.#env.log.warn(
        { event: name, reason: event.content.reason, error: messageOf(error) },
        'Event dropped',
      );
    }
    // It may have been ended, or recorded again, during the write.
    if (this.#pending.get(name) === event) this.#pending.delete(name);
  }

  async #write(name: string, { resource, object, content, action }: PendingEvent): Promise<void> {
    const key = { namespace: object.namespace ?? 'default', name };
    const time = new Date(this.#env.clock.now()).toISOString();
    const ended = { [ENDED_ANNOTATION]: action === 'record' ? null : time };
    if (action === 'end') {
      const patch = { metadata: { annotations: ended } };
      await this.#writer.mergePatch(events, key, patch).catch(ignoreStatus(404));
      return;
    }
    const topic = content.topic === undefined ? {} : { [TOPIC_ANNOTATION]: content.topic };
    const isLong = content.message.length > MAX_MESSAGE_LENGTH;
    const message = isLong
      ? `${content.message.slice(0, MAX_MESSAGE_LENGTH - 3)}...`
      : content.message;
    try {
      await this.#writer.create(events, {
        metadata: { ...key, annotations: { ...topic, ...(action === 'both' && ended) } },
        involvedObject: { apiVersion: apiVersionOf(resource), kind: resource.kind, ...object },
        type: content.type,
        reason: content.reason,
        message,
        source: { component: EVENT_SOURCE },
        reportingComponent: EVENT_SOURCE,
        firstTimestamp: time,
        lastTimestamp: time,
        count: 1,
      });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      await this.#writer.mergePatch(events, key, {
        metadata: { annotations: { ...topic, ...ended } },
        lastTimestamp: time,
      });
    }
  }
}

function namesOf(
  { namespace, name, uid }: Identity,
  content: AnyContent,
): { topic: string; name: string } {
  const topic = `${uid || `${namespace}/${name}`} ${content.topic ?? content.reason}`;
  // The name is derived from the content, so a new leader updates the Event and creates no duplicate.
  const digest = createHash('sha256')
    .update(`${topic} ${content.reason} ${content.message}`)
    .digest('hex');
  return { topic, name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, '')}.${digest.slice(0, 16)}` };
}

import type { AdmissionRequest } from '../admission/request.js';
import type { Verdict } from '../admission/verdict.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { findWorkloadOwner } from '../cluster/workload-owner.js';
import type { Controller, ControllerContext } from './controller.js';
import type { EventContent } from './events.js';
import { WorkQueue } from './work-queue.js';
import {
  controllerOf,
  displayName,
  identityOf,
  type Identity,
  type Owner,
} from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { namespaces, type Resource } from '../kube/resources.js';
import { asString } from '../kube/unchecked.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import { BoundedMap } from '../runtime/bounded-map.js';
import { eventReasonOf } from '../runtime/reasons.js';
import { controllerMetrics } from './metrics.js';

/** One decision that should be seen in the cluster. */
interface Pending {
  readonly namespace: string;
  /** The workload, or the pod's controller. Undefined for a bare pod. */
  readonly owner: Owner | undefined;
  readonly content: EventContent;
  attempts: number;
}

/** The same decision about the same owner is recorded once in this time. */
const REPEAT_AFTER_MS = 10 * 60_000;
/** For each namespace and replica. */
const EVENTS_PER_MINUTE = 10;
const MAX_REMEMBERED = 10_000;
const MAX_PENDING = 1000;
/** A workload has no uid until it is stored, which is just after its review. */
const STORE_DELAY_MS = 500;
const MAX_ATTEMPTS = 4;

/**
 * Leaves an Event for a skip that warns and for an audit result, so that `kubectl describe` shows it.
 * It runs on every replica that serves admission. `offer` only queues, and so never delays an answer.
 */
export class DecisionEvents implements Controller {
  readonly name = 'decision-events';
  readonly sources = [];
  readonly #pending = new Map<string, Pending>();
  /** When each decision was last queued. */
  readonly #queuedAt = new BoundedMap<string, number>(MAX_REMEMBERED);
  /** The Events of each namespace in the current minute. */
  #minute = { number: NaN, counts: new Map<string, number>() };
  #running: { context: ControllerContext; queue: WorkQueue } | undefined;

  async run(context: ControllerContext): Promise<void> {
    const reconcile = (key: string): Promise<void> => this.#record(key, context, queue);
    const queue: WorkQueue = new WorkQueue(context, { name: this.name, concurrency: 2, reconcile });
    this.#running = { context, queue };
    await queue.run();
  }

  /** Never call it for a dry run. */
  offer(request: AdmissionRequest, verdict: Verdict): void {
    const isAudit = verdict.result === 'audited';
    if (this.#running === undefined || !(isAudit || verdict.reason.warn)) return;
    const { context, queue } = this.#running;
    const { namespace } = request;
    const owner = ownerOf(request);
    const key = [
      namespace,
      owner?.kind,
      owner?.name,
      owner?.uid,
      verdict.feature,
      verdict.reason.code,
    ].join(' ');
    const now = context.clock.monotonic();
    if (now - (this.#queuedAt.get(key) ?? -Infinity) < REPEAT_AFTER_MS) return;
    if (this.#pending.size >= MAX_PENDING || !this.#takeTurn(namespace, now))
      return context.metrics.counter(controllerMetrics.droppedEvents).inc();

    this.#queuedAt.set(key, now);
    this.#pending.set(key, {
      namespace,
      owner,
      content: contentOf(request, verdict, owner),
      attempts: 0,
    });
    queue.addAfter(key, STORE_DELAY_MS);
  }

  #takeTurn(namespace: string, now: number): boolean {
    const number = Math.floor(now / 60_000);
    if (number !== this.#minute.number) this.#minute = { number, counts: new Map() };
    const count = (this.#minute.counts.get(namespace) ?? 0) + 1;
    this.#minute.counts.set(namespace, count);
    return count <= EVENTS_PER_MINUTE;
  }

  async #record(key: string, context: ControllerContext, queue: WorkQueue): Promise<void> {
    const pending = this.#pending.get(key);
    if (pending === undefined) return;
    const isLast = ++pending.attempts >= MAX_ATTEMPTS;
    if (isLast) this.#pending.delete(key);
    const { namespace, owner, content } = pending;
    const workload = owner && (await findWorkload(context, namespace, owner));
    if (owner && workload === undefined && !isLast) return queue.addAfter(key, STORE_DELAY_MS);
    this.#pending.delete(key);
    if (workload) return context.events.record(workload.resource, workload.identity, content);
    const found = await context.client.get(
      namespaces,
      { name: namespace },
      { signal: context.signal },
    );
    // With a namespace of its own, the Event is listed by `kubectl get events -n`.
    if (found) context.events.record(namespaces, { ...identityOf(found), namespace }, content);
  }
}

function ownerOf({ object, target, kind }: AdmissionRequest): Owner | undefined {
  if (target === 'Pod' || target === 'Binding') {
    const owner = controllerOf(object);
    return owner && podKindOf({ ...owner }) && owner;
  }
  const { name, uid } = identityOf(object);
  return name ? { apiVersion: asString(object.apiVersion) ?? '', kind, name, uid } : undefined;
}

function contentOf(
  request: AdmissionRequest,
  verdict: Verdict,
  owner: Owner | undefined,
): EventContent {
  const { feature, result, reason, message, remedy } = verdict;
  const subject = owner ? '' : `${request.kind} ${displayName(request.object)}: `;
  const topic = `${feature} ${reason.code}`;
  if (result === 'audited') {
    const text = `${subject}${feature} is in audit mode, and would otherwise have acted. ${message}`;
    return { type: 'Normal', reason: 'Audited', message: text, topic };
  }
  const text = `${subject}${feature} (${reason.code}): ${message} ${remedy ?? ''}`.trim();
  return { type: 'Warning', reason: eventReasonOf(reason), message: text, topic };
}

/** The object that a user would describe: for a ReplicaSet, its Deployment. Undefined if it cannot be had. */
async function findWorkload(
  { client, signal }: ControllerContext,
  namespace: string,
  owner: Owner,
): Promise<{ resource: Resource; identity: Identity } | undefined> {
  const get = (resource: Resource, name: string): Promise<KubeObject | undefined> =>
    client.get(resource, { namespace, name }, { signal });
  const top = await findWorkloadOwner(owner, (name) => get(replicaSets, name));
  // Berth does not know the resource of a custom kind, so the Event stays on its ReplicaSet.
  const chosen = podKindOf({ ...top }) ? top : owner;
  const resource = podKindOf({ ...chosen })?.resource;
  if (resource === undefined) return undefined;
  if (chosen.uid) return { resource, identity: { namespace, name: chosen.name, uid: chosen.uid } };
  const stored = await orForbidden(get(resource, chosen.name));
  if (stored === undefined || stored instanceof ForbiddenError) return undefined;
  return { resource, identity: identityOf(stored) };
}

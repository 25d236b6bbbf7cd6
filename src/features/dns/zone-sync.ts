import type { ControllerContext } from '../../controller/controller.js';
import { WorkQueue } from '../../controller/work-queue.js';
import { backoffDelay } from '../../runtime/backoff.js';
import { messageOf } from '../../runtime/errors.js';
import { yieldToEventLoop } from '../../runtime/event-loop.js';
import type { Reason } from '../../runtime/reasons.js';
import { assignBlame } from './blame.js';
import type { DomainGrants } from './domains.js';
import type { Endpoint, EndpointIndex } from './endpoints.js';
import { NameHolders } from './holders.js';
import { dnsMetrics } from './metrics.js';
import { zoneOf } from './names.js';
import { planName, type NamePlan, type NamePlanRules } from './planner.js';
import type { Problem, ProblemReporter } from './problems.js';
import {
  ReadAgainError,
  ZoneError,
  type Change,
  type Provider,
  type Rejection,
  type Zone,
} from './provider.js';
import { reasons } from './reasons.js';
import { describeSets } from './records.js';
import { Rejections } from './rejections.js';
import { ZoneHealth, type HealthContext } from './zone-health.js';

export interface SyncParts {
  readonly provider: Provider;
  readonly endpoints: EndpointIndex;
  readonly grants: DomainGrants;
  readonly reporter: ProblemReporter;
  readonly rules: NamePlanRules & { readonly dryRun: boolean; readonly intervalSeconds: number };
}

interface Outage {
  readonly reason: Reason;
  readonly cause: string;
  readonly failures: number;
}

type SyncContext = HealthContext & Pick<ControllerContext, 'signal'>;

/** The two jobs in a zone's queue. */
const PASS = 'pass';
const NOTIFY = 'notify';
/** Long enough to gather a burst of changes into one message, and short enough to go unnoticed. */
const GATHER_MS = 200;
const ZONE_RETRY = { initialMs: 500, maxMs: 15_000 };

/**
 * Keeps one zone equal to the endpoints. The zone is read at an interval and after any surprise. In
 * between, only the names that were touched are planned, against what was read.
 */
export class ZoneSync {
  readonly #name: string;
  readonly #parts: SyncParts;
  readonly #context: SyncContext;
  readonly #queue: WorkQueue;
  readonly #holders: NameHolders;
  readonly #touched = new Set<string>();
  /** The names whose objects have been told of the outage. */
  readonly #waiting = new Set<string>();
  readonly #rejections = new Rejections();
  readonly #health: ZoneHealth;
  #zone: Zone | undefined;
  #readAgainAt = 0;
  #outage: Outage | undefined;

  constructor(name: string, parts: SyncParts, context: SyncContext) {
    this.#name = name;
    this.#parts = parts;
    this.#context = { ...context, log: context.log.child({ zone: name }) };
    this.#health = new ZoneHealth(name, parts.provider, this.#context);
    this.#holders = new NameHolders({ ...parts, zones: parts.rules.zones }, (waiting) =>
      this.#touched.add(waiting),
    );
    this.#queue = new WorkQueue(context, {
      name: `dns:${name}`,
      concurrency: 1,
      reconcile: (job) => (job === PASS ? this.#pass() : this.#notify()),
    });
  }

  touch(name: string): void {
    this.#touched.add(name);
    this.#queue.addAfter(this.#outage ? NOTIFY : PASS, GATHER_MS);
  }

  async run(): Promise<void> {
    // Touched before the first reading, so that their objects are told if that fails.
    await this.#touchWanted();
    this.#queue.add(PASS);
    await this.#queue.run();
    for (const spec of [dnsMetrics.names, dnsMetrics.zoneHealthy]) {
      this.#context.metrics.gauge(spec).remove({ zone: this.#name });
    }
  }

  async #pass(): Promise<void> {
    const { clock, log, metrics, signal } = this.#context;
    const labels = { zone: this.#name };
    const unfinished = new Map<string, NamePlan>();
    try {
      const isProbing = clock.monotonic() >= this.#health.probeAt;
      if (isProbing) this.#rejections.retryOne();
      const zone = await this.#readZoneIfDue(isProbing);
      await this.#plan(zone, unfinished);
      await this.#apply(zone, unfinished);
      if (zone.mayDifferFromServer) this.#readAgainAt = 0;
      if (isProbing) await this.#health.probeWriting(this.#parts.rules.dryRun);
      this.#health.passed(this.#rejections.summary());
      if (this.#outage) log.info({}, 'the zone is available again');
      this.#outage = undefined;
      metrics.gauge(dnsMetrics.names).set(labels, zone.owned.size);
      this.#queue.addAfter(PASS, this.#nextPassAt() - clock.monotonic());
    } catch (error) {
      if (signal.aborted) return;
      for (const name of unfinished.keys()) this.#touched.add(name);
      if (error instanceof ReadAgainError) this.#readAgain(error);
      else this.#suspend(error);
    }
  }

  async #readZoneIfDue(isProbing: boolean): Promise<Zone> {
    const { clock } = this.#context;
    const { provider, rules } = this.#parts;
    const known = clock.monotonic() < this.#readAgainAt ? this.#zone : undefined;
    if (known && (!isProbing || (await this.#health.seemsReadable()))) return known;
    // Include names that somebody else has removed, so that their reported problems are cleared.
    for (const name of this.#zone?.owned.keys() ?? []) this.#touched.add(name);
    this.#zone = await provider.read(this.#name);
    this.#waiting.clear();
    this.#readAgainAt = clock.monotonic() + rules.intervalSeconds * 1000;
    for (const [name, { namespace }] of this.#zone.owned) {
      this.#holders.set(name, namespace);
      this.#touched.add(name);
      await yieldToEventLoop();
    }
    await this.#touchWanted();
    return this.#zone;
  }

  async #touchWanted(): Promise<void> {
    for (const name of this.#parts.endpoints.names()) {
      if (this.#contains(name)) this.#touched.add(name);
      await yieldToEventLoop();
    }
  }

  #contains(name: string): boolean {
    return zoneOf(name, this.#parts.provider.zones) === this.#name;
  }

  /** A name that was published here may since have moved to a nested zone, and its endpoints with it. */
  #endpointsOf(name: string): Endpoint[] {
    return this.#contains(name) ? this.#parts.endpoints.on(name) : [];
  }

  /** Reports on every touched name, and puts those with a change to send in `toSend`. */
  async #plan(zone: Zone, toSend: Map<string, NamePlan>): Promise<void> {
    const { rules } = this.#parts;
    const now = this.#context.clock.monotonic();
    for (const name of this.#rejections.takeDue(now)) this.#touched.add(name);
    for (const name of await this.#holders.inTurn([...this.#touched])) {
      await yieldToEventLoop();
      this.#touched.delete(name);
      const plan = this.#planOne(name, zone);
      const waiting = this.#rejections.mustWait(name, plan.change, now);
      if (plan.change && !waiting && !rules.dryRun) toSend.set(name, plan);
      else this.#report(name, plan);
    }
  }

  /** A fault in Berth that one name brings out leaves that name as it is, and stops no other. */
  #planOne(name: string, zone: Zone): NamePlan {
    const endpoints = this.#endpointsOf(name);
    try {
      const { admitted, refused } = this.#holders.admit(name, endpoints);
      const plan = planName(name, admitted, zone.at(name), this.#parts.rules);
      this.#holders.set(name, plan.holder);
      return { ...plan, problems: [...refused, ...plan.problems] };
    } catch (error) {
      const detail = `Cannot work out the records of ${name}: ${messageOf(error)}.`;
      const problems = [
        { reason: reasons['dns-name-failed'], detail, object: endpoints[0]?.object },
      ];
      return { change: undefined, objects: [], served: [], problems };
    }
  }

  async #apply(zone: Zone, toSend: Map<string, NamePlan>): Promise<void> {
    const changes = [...toSend.values()].flatMap(({ change }) => change ?? []);
    const removalsFirst = changes.sort((one, other) => Number(!!one.after) - Number(!!other.after));
    for await (const [change, rejection] of zone.apply(removalsFirst)) {
      if (rejection) this.#noteRejection(change, rejection);
      else this.#noteSuccess(change);
      const plan = toSend.get(change.name);
      if (plan) this.#report(change.name, plan);
      toSend.delete(change.name);
      await yieldToEventLoop();
    }
    await assignBlame(zone, this.#rejections, changes);
  }

  #noteSuccess(change: Change): void {
    const { log, metrics } = this.#context;
    const { name, after } = change;
    const action = actionOf(change);
    this.#rejections.accepted(name);
    metrics.counter(dnsMetrics.changes).inc({ zone: this.#name, action });
    const records = after && describeSets(after.sets);
    log.info({ dnsName: name, action, records }, 'DNS name changed');
  }

  #noteRejection(change: Change, rejection: Rejection): void {
    this.#rejections.rejected(change, rejection, this.#context.clock.monotonic());
    if (rejection.stale) this.#readAgainAt = 0;
  }

  #report(name: string, { change, objects, served, problems }: NamePlan): void {
    const cause = this.#rejections.causeAt(name);
    const toAll = (reason: Reason, detail: string): Problem[] =>
      objects.length > 0
        ? objects.map((object) => ({ reason, detail, object }))
        : [{ reason, detail }];
    let more: Problem[] = [];
    if (change && this.#parts.rules.dryRun) {
      const records = describeSets((change.after ?? change.before)?.sets ?? []);
      more = toAll(reasons['dns-dry-run'], `Would ${actionOf(change)} ${name}: ${records}.`);
    } else if (cause !== undefined) {
      more = toAll(reasons['dns-change-rejected'], `Cannot change ${name}: ${cause}.`);
    }
    const isMade =
      change === undefined || !(this.#parts.rules.dryRun || this.#rejections.has(name));
    const published = { name, objects: isMade ? served : [] };
    this.#parts.reporter.set(`${this.#name} ${name}`, [...problems, ...more], published);
  }

  #nextPassAt(): number {
    const gathered =
      this.#touched.size > 0 ? this.#context.clock.monotonic() + GATHER_MS : Infinity;
    const retryAt = this.#rejections.nextRetryAt();
    return Math.min(gathered, this.#readAgainAt, this.#health.probeAt, retryAt);
  }

  #readAgain({ message }: ReadAgainError): void {
    this.#context.log.info({}, message);
    this.#health.delayed(message);
    this.#readAgainAt = 0;
    this.#queue.add(PASS);
  }

  /** Forgets the zone, since a write may or may not have landed. */
  #suspend(error: unknown): void {
    const reason = error instanceof ZoneError ? error.reason : reasons['dns-zone-unavailable'];
    const cause = messageOf(error);
    if (cause !== this.#outage?.cause) {
      this.#context.log.warn({ reason: reason.code, error: cause }, 'zone unavailable; retrying');
      for (const name of this.#waiting) this.#touched.add(name);
    }
    this.#health.down(cause);
    this.#zone = undefined;
    this.#outage = { reason, cause, failures: (this.#outage?.failures ?? 0) + 1 };
    this.#queue.addAfter(PASS, backoffDelay(ZONE_RETRY, this.#outage.failures));
    this.#queue.add(NOTIFY);
  }

  /** Tells the objects of touched names why nothing happens. The next reading plans them again. */
  async #notify(): Promise<void> {
    if (this.#outage === undefined) return;
    const { reporter } = this.#parts;
    const { reason, cause } = this.#outage;
    for (const name of [...this.#touched]) {
      this.#touched.delete(name);
      const detail = `Cannot publish ${name}: ${cause}.`;
      const problems = this.#endpointsOf(name).map(({ object }) => ({
        reason,
        detail,
        object,
        logged: true,
      }));
      reporter.set(`${this.#name} ${name}`, problems);
      if (problems.length > 0) this.#waiting.add(name);
      else this.#waiting.delete(name);
      await yieldToEventLoop();
    }
  }
}

function actionOf({ before, after }: Change): string {
  if (after === undefined) return 'delete';
  return before === undefined ? 'create' : 'update';
}

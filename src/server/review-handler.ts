import type { Admission, Engine } from '../admission/engine.js';
import { decodeReview, encodeResponse, type Review } from '../admission/review.js';
import type { Verdict } from '../admission/verdict.js';
import type { Cluster } from '../cluster/source.js';
import type { DecisionEvents } from '../controller/decision-events.js';
import { controllerOf, displayName } from '../kube/metadata.js';
import type { Environment } from '../runtime/environment.js';
import { BudgetError, messageOf, UnavailableError } from '../runtime/errors.js';
import type { FairShare } from '../runtime/fair-share.js';
import type { Log } from '../runtime/log.js';
import type { Body } from './body.js';
import { HttpError } from './http-error.js';
import { serverMetrics } from './metrics.js';

export interface Route {
  readonly path: string;
  /** Set on a feature's own route. Any other route runs several, and one's failure costs only its own edits. */
  readonly feature?: string;
  /** Which several. By default, every enabled feature. */
  readonly only?: readonly string[];
}

export interface ReviewServices extends Environment {
  readonly engine: Engine;
  readonly cluster: Cluster;
  readonly events?: DecisionEvents | undefined;
}

export type ReviewHandler = (body: Body | undefined, timeout: unknown) => Promise<string>;

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 30;
/** No real name or uid is longer, and a made-up one must not fill the log. */
const MAX_LOGGED_LENGTH = 256;

/**
 * From a parsed body to the reply's text, with one log line and the metrics. It knows nothing of
 * sockets. `reviewBytes` bounds the reviews that are held while their lookups run.
 */
export function reviewHandler(
  route: Route,
  reviewBytes: FairShare,
  { engine: whole, cluster, events, clock, log, metrics }: ReviewServices,
): ReviewHandler {
  const engine = route.only ? whole.only(...route.only) : whole;
  const duration = metrics.histogram(serverMetrics.duration).labels(route.path);
  const decisions = metrics.counter(serverMetrics.decisions);

  return async (body, timeout) => {
    const startedAt = clock.monotonic();
    const review = decodeReview(body?.json);
    const { request } = review;
    const { namespace } = request;
    const bytes = body?.unreservedBytes ?? 0;
    const hasRoom = bytes === 0 || reviewBytes.take(namespace, bytes);
    let admission: Admission;
    try {
      const reader = cluster.reader({ namespace, timeoutMs: lookupTimeoutMs(timeout) });
      admission = hasRoom
        ? await engine.admit(request, reader, route.feature)
        : engine.shed(request, new BudgetError('too many bytes are in flight'), route.feature);
    } catch (error) {
      log.error({ ...describe(review), ...describeError(error) }, 'review failed');
      const status = error instanceof UnavailableError ? 503 : 500;
      throw new HttpError(status, `Berth could not decide: ${messageOf(error)}.`);
    } finally {
      if (hasRoom) reviewBytes.release(namespace, bytes);
      duration.observe((clock.monotonic() - startedAt) / 1000);
    }

    const line = describe(review);
    for (const verdict of admission.verdicts) {
      const { feature, result, reason } = verdict;
      decisions.inc({ feature, result, reason: reason.code });
      line[feature] = `${result}:${reason.code}`;
      Object.assign(line, verdict.logFields);
      logVerdict(log, review, verdict);
      if (!review.dryRun) events?.offer(request, verdict);
    }
    log.info(line, 'reviewed');
    return encodeResponse(review.uid, admission);
  };
}

function logVerdict(log: Log, review: Review, verdict: Verdict): void {
  const { feature, error, message, operations } = verdict;
  if (error !== undefined) {
    log.warn({ ...describe(review), feature, ...describeError(error) }, 'feature skipped');
  } else if (log.isLevelEnabled?.('debug')) {
    // Paths without values, because a value may repeat part of the user's object.
    const patch = operations.map(({ op, path }) => `${op} ${path}`);
    log.debug({ ...describe(review), feature, detail: message, patch }, 'decided');
  }
}

/** An unexpected error is a bug, so its stack is logged too. */
function describeError(error: unknown): object {
  return error instanceof UnavailableError ? { error: error.message } : { err: error };
}

function describe({ uid, dryRun, request }: Review): Record<string, unknown> {
  const owner = controllerOf(request.object);
  return {
    uid: uid.slice(0, MAX_LOGGED_LENGTH),
    operation: request.operation.slice(0, MAX_LOGGED_LENGTH),
    kind: request.kind.slice(0, MAX_LOGGED_LENGTH),
    namespace: request.namespace.slice(0, MAX_LOGGED_LENGTH),
    // pino's own `name` is the logger's.
    object: displayName(request.object).slice(0, MAX_LOGGED_LENGTH),
    owner: owner && `${owner.kind}/${owner.name}`.slice(0, MAX_LOGGED_LENGTH),
    dryRun,
  };
}

/** The API server sends `?timeout=10s`, rounded up, so the real timeout may be a second shorter. */
function lookupTimeoutMs(timeout: unknown): number {
  const sent = typeof timeout === 'string' ? Number.parseInt(timeout, 10) : NaN;
  const seconds = sent > 0 ? Math.min(sent, MAX_TIMEOUT_SECONDS) : DEFAULT_TIMEOUT_SECONDS;
  return Math.max(seconds - 1, 0.5) * 1000;
}

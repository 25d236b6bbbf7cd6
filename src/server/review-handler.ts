import type { Admission, Engine } from '../admission/engine.js';
import { decodeReview, encodeResponse, type Review } from '../admission/review.js';
import type { Cluster } from '../cluster/source.js';
import { displayName } from '../kube/metadata.js';
import type { Environment } from '../runtime/environment.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import { DecisionTally } from './decision-tally.js';
import { HttpError } from './http-error.js';
import { serverMetrics } from './metrics.js';

export interface Route {
  readonly path: string;
  /** Every enabled feature when absent. */
  readonly feature?: string;
}

export interface ReviewServices extends Environment {
  readonly engine: Engine;
  readonly cluster: Cluster;
}

export type ReviewHandler = (body: unknown, timeout: unknown) => Promise<string>;

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 30;
/** No real name or uid is longer, and a made-up one must not fill the log. */
const MAX_LOGGED_LENGTH = 256;

/** From a parsed body to the reply's text, with one log line and the metrics. It knows nothing of sockets. */
export function reviewHandler(
  route: Route,
  { engine, cluster, clock, log, metrics }: ReviewServices,
): ReviewHandler {
  const duration = metrics.histogram(serverMetrics.duration).labels(route.path);
  const decisions = new DecisionTally(metrics);

  return async (body, timeout) => {
    const startedAt = clock.monotonic();
    const review = decodeReview(body);
    let admission: Admission;
    try {
      admission = await engine.admit(
        review.request,
        cluster.reader(lookupBudgetMs(timeout)),
        route.feature,
      );
    } catch (error) {
      const known = error instanceof UnavailableError;
      log.error(
        { ...describe(review), ...(known ? { error: error.message } : { err: error }) },
        'review failed',
      );
      throw new HttpError(known ? 503 : 500, `Berth could not decide: ${messageOf(error)}.`);
    } finally {
      duration.observe((clock.monotonic() - startedAt) / 1000);
    }

    const line = describe(review);
    for (const verdict of admission.verdicts) line[verdict.feature] = decisions.count(verdict);
    log.info(line, 'reviewed');
    return encodeResponse(review.uid, admission);
  };
}

function describe({ uid, dryRun, request }: Review): Record<string, unknown> {
  return {
    uid: uid.slice(0, MAX_LOGGED_LENGTH),
    operation: request.operation.slice(0, MAX_LOGGED_LENGTH),
    kind: request.kind.slice(0, MAX_LOGGED_LENGTH),
    namespace: request.namespace.slice(0, MAX_LOGGED_LENGTH),
    // pino's own `name` is the logger's.
    object: displayName(request.object).slice(0, MAX_LOGGED_LENGTH),
    dryRun,
  };
}

/** The API server sends `?timeout=10s`, rounded up, so as much as a second of it may not be there. */
function lookupBudgetMs(timeout: unknown): number {
  const sent = typeof timeout === 'string' ? Number.parseInt(timeout, 10) : NaN;
  const seconds = sent > 0 ? Math.min(sent, MAX_TIMEOUT_SECONDS) : DEFAULT_TIMEOUT_SECONDS;
  return Math.max(seconds - 1, 0.5) * 1000;
}

/** Runs the dry runs of every path within the time limit, and gives each path one result. */
import { summarise } from '../runtime/summarise.js';
import { notChecked } from './context.js';
import { unknown, type ProbeResult } from './result.js';

/** How many dry runs are in flight. A cluster may have hundreds of slice namespaces. */
const CONCURRENCY = 16;
/** The user may be allowed pods in only some namespaces, and a quota may be full in others. */
const NAMESPACES_TO_TRY = 5;

export const RIGHTS =
  "It takes the right to list Namespaces, to read Berth's registration, its ConfigMap and what its features read, and to create pods in a namespace that uses it.";

export interface Attempt {
  readonly namespace: string;
  readonly run: () => Promise<ProbeResult>;
}

export interface Path {
  readonly name: string;
  /** Whether every namespace must be proved, or the first that gives an answer. */
  readonly needs: 'all' | 'one';
  readonly attempts: readonly Attempt[];
}

/** Gives a result for each path, in their order. Each must have an attempt. */
export async function provePaths(
  paths: readonly Path[],
  deadline: AbortSignal,
): Promise<ProbeResult[]> {
  const jobs = paths.map(({ needs, attempts }) =>
    needs === 'all' ? attempts : [firstAnswerOf(attempts)],
  );
  // Every path's first namespace goes before any second, so that a large slice cannot use up the time.
  const waiting = jobs
    .flatMap((attempts) => attempts.map((attempt, turn) => ({ attempt, turn })))
    .sort((left, right) => left.turn - right.turn)
    .values();
  const results = new Map<Attempt, ProbeResult>();
  // The workers share one iterator, so each attempt is taken once.
  const work = async (): Promise<void> => {
    for (const { attempt } of waiting) {
      if (deadline.aborted) return;
      const result = await make(attempt);
      const wasCutOff = result.status === 'unknown' && (deadline.aborted as boolean);
      if (!wasCutOff) results.set(attempt, result);
    }
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  return jobs.map((attempts) => combine(attempts, results));
}

function make({ run }: Attempt): Promise<ProbeResult> {
  return run().catch((error: unknown) => notChecked(error, RIGHTS));
}

function firstAnswerOf(attempts: readonly Attempt[]): Attempt {
  return {
    namespace: attempts[0]?.namespace ?? '',
    async run() {
      let first: ProbeResult | undefined;
      for (const attempt of attempts.slice(0, NAMESPACES_TO_TRY)) {
        const result = await make(attempt);
        if (result.status !== 'unknown') return result;
        first ??= result;
      }
      return first as ProbeResult;
    },
  };
}

/** The worst result, with the other namespaces named beside it. */
function combine(
  attempts: readonly Attempt[],
  results: ReadonlyMap<Attempt, ProbeResult>,
): ProbeResult {
  const outcomeOf = (result: ProbeResult | undefined): string =>
    result === undefined ? 'unreached' : result.isMoot ? 'moot' : result.status;
  const having = (outcome: string): Attempt[] =>
    attempts.filter((attempt) => outcomeOf(results.get(attempt)) === outcome);
  const [worst] = ['failed', 'unknown', 'unreached', 'ok', 'moot'].flatMap(having) as [Attempt];
  const lead = results.get(worst);
  const others = (outcome: string, text: string): string[] => {
    const names = having(outcome).flatMap((each) => (lead && each === worst ? [] : each.namespace));
    return names.length > 0 ? [`${text} ${summarise(names)}.`] : [];
  };
  const message = [
    ...(lead ? [lead.message.replace(/\.?$/, '.')] : []),
    ...others('failed', 'It also fails in'),
    ...others('unknown', 'Not checked either:'),
    ...others('unreached', 'Not reached within the time limit:'),
    ...others('ok', lead?.status === 'ok' ? 'Also proved in' : 'Proved in'),
  ].join(' ');
  return lead
    ? { ...lead, message }
    : unknown(message, 'See why the API server, or a webhook that it calls, answers slowly.');
}

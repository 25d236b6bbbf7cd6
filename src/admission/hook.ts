import * as z from 'zod';
import type { Reader, Source } from '../cluster/source.js';
import type { StringMap } from '../kube/json.js';
import type { Finding } from './finding.js';
import type { Outcome } from './outcome.js';
import type { AdmissionRequest } from './request.js';
import type { Scope } from './rule.js';
import type { Trace } from './trace.js';

/** `audit` reports the patch and sends none. */
export const modeSchema = z
  .enum(['enforce', 'audit'])
  .default('enforce')
  .describe('With `audit`, the patch is reported and not sent.');
export type Mode = z.infer<typeof modeSchema>;

export type Withdrawal = (optInValue: string | undefined) => Outcome;

/** One feature's part in admission. The engine calls it only for requests within its `scope`. */
export interface Hook<Facts = unknown> {
  readonly scope: Scope;
  readonly mode: Mode;
  /** What `gather` reads from caches. Namespaces are always watched. */
  readonly sources: readonly Source<unknown>[];
  /** What it reads one object at a time, with no cache. */
  readonly lookups?: readonly Source<unknown>[];

  /** All of the I/O. `optInValue` is the value of the namespace's label. */
  gather(request: AdmissionRequest, reader: Reader, optInValue: string | undefined): Promise<Facts>;
  /**
   * Whether the facts suggest that a cache is behind. If so, the engine reads the namespace and
   * gathers once more, and confirms every read with the API server.
   */
  suspectsStaleCache?(request: AdmissionRequest, facts: Facts): boolean;
  /** Pure and idempotent: given an object that it has already changed, it returns no further edit. */
  decide(request: AdmissionRequest, facts: Facts, trace: Trace): Outcome;
  /** What the review's log line should name, besides the result. */
  logFields?(facts: Facts): StringMap;
  /**
   * For a pod or template that is excluded by label, and may have keys that must go. The engine reads
   * the namespace only if this returns a function, and passes it the value of the namespace's label.
   */
  withdrawal?(request: AdmissionRequest, excluded: Outcome): Withdrawal | undefined;
  /**
   * Judges an object that already exists. `outcome` is what creating it now would give, and `facts` is
   * undefined if the engine stopped before `gather`.
   */
  drift?(
    request: AdmissionRequest,
    facts: Facts | undefined,
    outcome: Outcome,
  ): Finding | undefined;
}

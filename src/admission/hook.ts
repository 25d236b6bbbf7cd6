import { z } from 'zod';
import type { Reader, Source } from '../cluster/source.js';
import type { Finding } from './finding.js';
import type { Outcome } from './outcome.js';
import type { AdmissionRequest, Target } from './request.js';
import type { Trace } from './trace.js';

/** `audit` reports the patch and sends none. */
export const modeSchema = z
  .enum(['enforce', 'audit'])
  .default('enforce')
  .describe('With `audit`, the patch is reported and not sent.');
export type Mode = z.infer<typeof modeSchema>;

/** The namespace label that turns a feature on. */
export interface OptIn {
  readonly label: string;
  /** Any value counts when this is absent. */
  readonly values?: readonly string[];
}

/** One feature's part in admission. The engine has already dealt with exclusion and opt-in. */
export interface Hook<Facts = unknown> {
  /** The feature's name. */
  readonly name: string;
  /** `explain` means that the webhook never runs it: it shows what a controller would decide. */
  readonly mode: Mode | 'explain';
  readonly targets: readonly Target[];
  /** Without one, the hook runs in every namespace that is not excluded. */
  readonly optIn?: OptIn;
  /** A label that, set to `true` on a pod or template, opts out of this feature alone. */
  readonly excludeLabel?: string;
  /** What `gather` reads from caches. Namespaces are always watched. */
  readonly sources: readonly Source<unknown>[];

  /** All of the I/O. `optInValue` is the value of the namespace's label. */
  gather(request: AdmissionRequest, reader: Reader, optInValue: string | undefined): Promise<Facts>;
  /** Pure. Fed its own output, it must ask for nothing new. */
  decide(request: AdmissionRequest, facts: Facts, trace: Trace): Outcome;
  /** Takes the feature's keys off a workload whose template is excluded by label. */
  withdraw?(request: AdmissionRequest): Outcome | undefined;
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

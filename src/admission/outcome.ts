import type { Reason } from '../runtime/reasons.js';
import type { Edit } from './patch.js';

/** What a hook decided. With no edits it is a skip. */
export interface Outcome {
  readonly reason: Reason;
  /** The reason's summary with this case's names in it. Aim for one line of under 100 characters. */
  readonly detail?: string | undefined;
  /** Likewise for the remedy. */
  readonly remedy?: string | undefined;
  readonly edits?: readonly Edit[];
  /** Further things that the user should hear, whatever the reason. */
  readonly warnings?: readonly Warning[];
  /** What kept the feature from deciding, for the log. */
  readonly error?: unknown;
}

export interface Warning {
  readonly reason: Reason;
  readonly detail?: string | undefined;
}

import type { Reason } from '../runtime/reasons.js';
import type { Edit } from './patch.js';

/** Why an existing object needs attention. */
export interface Finding {
  readonly reason: Reason;
  readonly detail?: string | undefined;
  /**
   * - `recreate`: the pod must be admitted again.
   * - `reinject`: so must the workload's template, by a write that changes it.
   * - edits: the workload needs just these changes, or a bare pod must be recreated with them.
   * - `wait`: a controller will put it right.
   * - `manual`: no command can, and the reason's remedy says what must change.
   * - `blocked`: the same, and until then no command helps any pod of this owner.
   */
  readonly fix: 'recreate' | 'reinject' | 'wait' | 'manual' | 'blocked' | readonly Edit[];
  /** It only lacks what admission adds, which is no drift if the chart's selectors leave it out. */
  readonly missing?: true;
  /** The fix takes away something that the object has, which does harm if the finding is wrong. */
  readonly removes?: true;
}

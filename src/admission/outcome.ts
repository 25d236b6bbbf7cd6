import type { Edit } from './patch.js';

export interface ReasonText {
  /** One sentence, true of every case with this code. */
  readonly summary: string;
  /** What to do to get another outcome. */
  readonly remedy?: string;
  /** The user would be surprised, so kubectl shows a warning. */
  readonly warn?: boolean;
}

export interface Reason extends ReasonText {
  /** Stable. It appears in logs, metrics, audit annotations and warnings. */
  readonly code: string;
}

export type ReasonTable<Code extends string = string> = Readonly<Record<Code, Reason>>;

export function defineReasons<Code extends string>(
  texts: Record<Code, ReasonText>,
): ReasonTable<Code> {
  const entries = Object.entries<ReasonText>(texts).map(([code, text]) => [
    code,
    { code, ...text },
  ]);
  return Object.fromEntries(entries) as ReasonTable<Code>;
}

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
}

export interface Warning {
  readonly reason: Reason;
  readonly detail?: string | undefined;
}

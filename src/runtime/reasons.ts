export interface ReasonText {
  /** One sentence, true of every case with this code. */
  readonly summary: string;
  /** What to do to get another outcome. */
  readonly remedy?: string;
  /** The user would be surprised, so kubectl shows a warning. */
  readonly warn?: boolean;
  /** The webhook never gives it, so it warns in the commands and is no Event. */
  readonly onlyInCommands?: true;
}

/** Why Berth did or did not act. Compare reasons themselves, so that a misspelt code does not compile. */
export interface Reason<Code extends string = string> extends ReasonText {
  /** Stable. It appears in logs, metrics, Events, audit annotations and warnings. */
  readonly code: Code;
}

export type ReasonTable<Code extends string = string> = { readonly [C in Code]: Reason<C> };

export function defineReasons<Code extends string>(
  texts: Record<Code, ReasonText>,
): ReasonTable<Code> {
  const entries = Object.entries<ReasonText>(texts).map(([code, text]) => [
    code,
    { code, ...text },
  ]);
  return Object.fromEntries(entries) as ReasonTable<Code>;
}

/** Only `eventReasonOf` makes one, so that every Event's reason is declared in some table. */
export type CodedEventReason = string & { readonly isFromCode: true };

/** An Event's reason is in UpperCamelCase. */
export function eventReasonOf({ code }: Reason): CodedEventReason {
  const name = code.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());
  return name as CodedEventReason;
}

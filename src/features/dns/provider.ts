import { UnavailableError } from '../../runtime/errors.js';
import type { Reason } from '../../runtime/reasons.js';
import type { Publication } from './records.js';

/** A name that carries our marker, as the provider has it. */
export interface Owned extends Publication {
  /** The types that the marker lists. An outside edit may have taken some out of `sets`. */
  readonly types: readonly string[];
  /** Lets the provider make sure, as it writes, that the name is still the one that was read. */
  readonly proof: string;
}

/** What a provider has at one name. */
export interface ExistingRecords {
  readonly owned?: Owned | undefined;
  /** The types of the records there that are not ours. */
  readonly foreignTypes: readonly string[];
  /** Why nothing at all can be published there, as the end of a sentence. */
  readonly blockedBecause?: string | undefined;
}

/** Takes one name, with its marker, from one state to another in a single step. */
export interface Change {
  readonly name: string;
  readonly before: Owned | undefined;
  readonly after: Publication | undefined;
}

export interface Rejection {
  readonly cause: string;
  /** The name was not as we had read it. */
  readonly stale: boolean;
  /** No name can be to blame, as when Berth lacks a right. */
  readonly isZoneFault?: boolean;
}

/** A zone as it was read, and as our own changes have left it since. */
export interface Zone {
  /** The names that carry our marker. */
  readonly owned: ReadonlyMap<string, Owned>;
  /** A change was made that some servers acknowledge and then apply only in part. */
  readonly mayDifferFromServer?: boolean;
  at(name: string): ExistingRecords;
  /**
   * Yields each change once it has been applied or rejected. One rejection does not hold up the others.
   * A throw means that the whole zone failed, and must be read again.
   */
  apply(changes: readonly Change[]): AsyncIterable<readonly [Change, Rejection?]>;
}

export interface Provider {
  /** The parts that are read, written and retried apart from each other. */
  readonly zones: ReadonlySet<string>;
  /** Gives all of the zone, or throws. */
  read(zone: string): Promise<Zone>;
  /** Throws if `read` may fail. It costs the same for a zone of any size. */
  probeReading(zone: string): Promise<unknown>;
  /** Throws if no change at all would be accepted. It changes nothing. */
  probeWriting?(zone: string): Promise<void>;
}

/** The zone is up, but must be read again before the remaining changes are sent. It is no outage. */
export class ReadAgainError extends UnavailableError {}

/** A failure of a whole zone that has a more telling reason than "unavailable". */
export class ZoneError extends UnavailableError {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

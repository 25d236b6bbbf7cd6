import type { Clock } from '../../../runtime/clock.js';
import { messageOf } from '../../../runtime/errors.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import {
  ReadAgainError,
  type ExistingRecords,
  type Change,
  type Owned,
  type Provider,
  type Rejection,
  type Zone,
} from '../provider.js';
import type { Rfc2136Settings } from '../settings.js';
import { BatchLimit } from './batch-limit.js';
import { DnsClient, NoAnswerError, type ClientContext } from './client.js';
import { ZoneContents } from './contents.js';
import { BadKeyError } from './tsig.js';
import { encodeChange, MAX_BATCH_BYTES, type NameUpdate } from './updates.js';

type ChangeResults = AsyncGenerator<readonly [Change, Rejection?]>;

export interface Rfc2136Options extends Rfc2136Settings {
  readonly zones: ReadonlySet<string>;
  readonly ownerId: string;
}

const PREREQUISITE_FAILED = ['YXDOMAIN', 'YXRRSET', 'NXDOMAIN', 'NXRRSET'];

/** Reads zones by AXFR and changes them by dynamic UPDATE. */
export class Rfc2136Provider implements Provider {
  readonly zones: ReadonlySet<string>;
  readonly #options: Rfc2136Options;
  readonly #clock: Clock;
  readonly #client: DnsClient;
  readonly #limits = new Map<string, BatchLimit>();

  constructor(options: Rfc2136Options, context: ClientContext) {
    this.zones = options.zones;
    this.#options = options;
    this.#clock = context.clock;
    this.#client = new DnsClient(options, context);
  }

  async read(zone: string): Promise<Zone> {
    const { ownerId, timeoutSeconds } = this.#options;
    const limit = this.#limits.get(zone) ?? new BatchLimit(timeoutSeconds * 1000);
    this.#limits.set(zone, limit);
    const records = await this.#client.transfer(zone).catch((error: unknown) => {
      const isBusy = error instanceof NoAnswerError && limit.mayBeBusy(this.#clock.monotonic());
      throw isBusy ? new ReadAgainError('the server may still be busy with an update') : error;
    });
    const contents = await ZoneContents.of(zone, records, ownerId);
    return new ServedZone(zone, contents, {
      ownerId,
      limit,
      client: this.#client,
      clock: this.#clock,
    });
  }

  probeReading(zone: string): Promise<void> {
    return this.#client.transferNothing(zone);
  }

  probeWriting(zone: string): Promise<void> {
    return this.#client.updateNothing(zone);
  }
}

interface UpdateContext {
  readonly ownerId: string;
  readonly client: DnsClient;
  readonly limit: BatchLimit;
  readonly clock: Clock;
}

class ServedZone implements Zone {
  readonly #name: string;
  readonly #contents: ZoneContents;
  readonly #context: UpdateContext;
  mayDifferFromServer = false;

  constructor(name: string, contents: ZoneContents, context: UpdateContext) {
    this.#name = name;
    this.#contents = contents;
    this.#context = context;
  }

  get owned(): ReadonlyMap<string, Owned> {
    return this.#contents.owned;
  }

  at(name: string): ExistingRecords {
    return this.#contents.at(name);
  }

  async *apply(changes: readonly Change[]): ChangeResults {
    let batch: NameUpdate[] = [];
    let bytes = 0;
    for (const change of changes) {
      await yieldToEventLoop();
      const update = this.#encode(change);
      if (typeof update === 'string') {
        yield [change, { cause: update, stale: false }];
        continue;
      }
      if (bytes + update.bytes > MAX_BATCH_BYTES || batch.length >= this.#context.limit.names) {
        yield* this.#send(batch, true);
        batch = [];
        bytes = 0;
      }
      batch.push(update);
      bytes += update.bytes;
    }
    if (batch.length > 0) yield* this.#send(batch, true);
  }

  /** Or says why it cannot be sent. */
  #encode(change: Change): NameUpdate | string {
    try {
      const update = encodeChange(change, this.#name, this.#context.ownerId);
      return update.bytes > MAX_BATCH_BYTES ? 'its records do not fit in one DNS message' : update;
    } catch (error) {
      return `its records cannot be encoded: ${messageOf(error)}`;
    }
  }

  /** One bad name fails its whole message, so a failed batch is halved until it stands alone. */
  async *#send(batch: readonly NameUpdate[], isWhole: boolean): ChangeResults {
    const verdict = await this.#update(batch);
    if (verdict === 'NOERROR') {
      for (const { change, result } of batch) {
        if (result) this.#contents.owned.set(change.name, result);
        else this.#contents.owned.delete(change.name);
        this.mayDifferFromServer ||= swapsCname(change);
        yield [change];
      }
      return;
    }
    const stale = PREREQUISITE_FAILED.includes(verdict);
    // If even an empty update fails, no name is to blame, and bisecting would only flood the server.
    if (isWhole && !stale) await this.#context.client.updateNothing(this.#name);
    if (batch.length > 1) {
      const middle = batch.length >> 1;
      yield* this.#send(batch.slice(0, middle), false);
      yield* this.#send(batch.slice(middle), false);
      return;
    }
    const cause = stale ? 'the zone differs from its transfer' : 'the server rejects the update';
    for (const { change } of batch) yield [change, { cause: `${cause} (${verdict})`, stale }];
  }

  async #update(batch: readonly NameUpdate[]): Promise<string> {
    const { client, limit, clock } = this.#context;
    const startedAt = clock.monotonic();
    try {
      const verdict = await client.update(
        this.#name,
        batch.flatMap(({ prerequisites }) => prerequisites),
        // A server ignores a CNAME that is added while the A record is still there.
        [...batch.flatMap(({ deletions }) => deletions), ...batch.flatMap((one) => one.additions)],
      );
      if (verdict === 'NOERROR') limit.answered(batch.length, clock.monotonic() - startedAt);
      return verdict;
    } catch (error) {
      // Whether the key or a name is to blame shows in the empty update that follows.
      if (error instanceof BadKeyError) return 'BADKEY: the key may not change this name';
      if (!(error instanceof NoAnswerError) || batch.length === 1) throw error;
      limit.timedOut(batch.length, clock.monotonic());
      throw new ReadAgainError(
        `an update of ${batch.length} names timed out; trying ${limit.names} at a time`,
      );
    }
  }
}

/** In a zone that it signs, Knot takes the old records away, drops the new ones, and answers NOERROR. */
function swapsCname({ before, after }: Change): boolean {
  if (before === undefined || after === undefined) return false;
  return before.types.includes('CNAME') !== after.sets.some(({ type }) => type === 'CNAME');
}

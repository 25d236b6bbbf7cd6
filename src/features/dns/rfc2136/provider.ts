import { UnavailableError } from '../../../runtime/errors.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import type { Actual, Change, Provider, Rejection, Zone } from '../provider.js';
import type { Rfc2136Settings } from '../settings.js';
import { DnsClient, type ClientContext } from './client.js';
import { ZoneContents } from './contents.js';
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
  readonly #ownerId: string;
  readonly #client: DnsClient;

  constructor(options: Rfc2136Options, context: ClientContext) {
    this.zones = options.zones;
    this.#ownerId = options.ownerId;
    this.#client = new DnsClient(options, context);
  }

  async read(zone: string): Promise<Zone> {
    const contents = await ZoneContents.of(zone, await this.#client.transfer(zone), this.#ownerId);
    return new ServedZone(zone, this.#ownerId, contents, this.#client);
  }
}

class ServedZone implements Zone {
  readonly #name: string;
  readonly #ownerId: string;
  readonly #contents: ZoneContents;
  readonly #client: DnsClient;

  constructor(name: string, ownerId: string, contents: ZoneContents, client: DnsClient) {
    this.#name = name;
    this.#ownerId = ownerId;
    this.#contents = contents;
    this.#client = client;
  }

  get size(): number {
    return this.#contents.owned.size;
  }

  ownedNames(): Iterable<string> {
    return this.#contents.owned.keys();
  }

  at(name: string): Actual {
    return this.#contents.at(name);
  }

  async *apply(changes: readonly Change[]): ChangeResults {
    let batch: NameUpdate[] = [];
    let bytes = 0;
    for (const change of changes) {
      await yieldToEventLoop();
      const update = encodeChange(change, this.#name, this.#ownerId);
      if (update.bytes > MAX_BATCH_BYTES) {
        yield [change, { cause: 'its records do not fit in one DNS message', stale: false }];
        continue;
      }
      if (bytes + update.bytes > MAX_BATCH_BYTES) {
        yield* this.#send(batch, true);
        batch = [];
        bytes = 0;
      }
      batch.push(update);
      bytes += update.bytes;
    }
    if (batch.length > 0) yield* this.#send(batch, true);
  }

  /** One bad name fails its whole message, so a failed batch is halved until it stands alone. */
  async *#send(batch: readonly NameUpdate[], isWhole: boolean): ChangeResults {
    const verdict = await this.#client.update(
      this.#name,
      batch.flatMap(({ prerequisites }) => prerequisites),
      // A server ignores a CNAME that is added while the A record is still there.
      [...batch.flatMap(({ deletions }) => deletions), ...batch.flatMap((one) => one.additions)],
    );
    if (verdict === 'NOERROR') {
      for (const { change, result } of batch) {
        if (result) this.#contents.owned.set(change.name, result);
        else this.#contents.owned.delete(change.name);
        yield [change];
      }
      return;
    }
    const stale = PREREQUISITE_FAILED.includes(verdict);
    if (isWhole && !stale) await this.#assertWritable();
    if (batch.length > 1) {
      const middle = batch.length >> 1;
      yield* this.#send(batch.slice(0, middle), false);
      yield* this.#send(batch.slice(middle), false);
      return;
    }
    const cause = stale ? 'the zone differs from its transfer' : 'the server rejects the update';
    for (const { change } of batch) yield [change, { cause: `${cause} (${verdict})`, stale }];
  }

  /** If even an empty update fails, no name is to blame, and bisecting would only flood the server. */
  async #assertWritable(): Promise<void> {
    const verdict = await this.#client.update(this.#name, [], []);
    if (verdict === 'NOERROR') return;
    throw new UnavailableError(`the server answers ${verdict} to any update of ${this.#name}`);
  }
}

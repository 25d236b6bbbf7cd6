import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import { markerPlace, nameMarkedAt, parseMarker } from '../marker.js';
import { MARKER_PREFIX, suffixesOf } from '../names.js';
import type { ExistingRecords, Owned } from '../provider.js';
import { RECORD_TYPES, type RecordSet } from '../records.js';
import type { ZoneRecord } from './replies.js';

/** A signing server puts these at every name, even beside a CNAME. */
const DNSSEC_TYPES = ['RRSIG', 'NSEC'];

/** A transferred zone, divided into what is ours and what is not. */
export class ZoneContents {
  readonly owned = new Map<string, Owned>();
  readonly #foreign = new Map<string, ZoneRecord[]>();
  readonly #zone: string;

  private constructor(zone: string) {
    this.#zone = zone;
  }

  static async of(
    zone: string,
    records: readonly ZoneRecord[],
    ownerId: string,
  ): Promise<ZoneContents> {
    const contents = new ZoneContents(zone);
    for (const record of records) {
      if (DNSSEC_TYPES.includes(record.type)) continue;
      const atName = contents.#foreign.get(record.name);
      if (atName) atName.push(record);
      else contents.#foreign.set(record.name, [record]);
      await yieldToEventLoop();
    }
    for (const place of contents.#foreign.keys()) {
      if (place.startsWith(MARKER_PREFIX)) contents.#takeMarked(place, ownerId);
      await yieldToEventLoop();
    }
    return contents;
  }

  at(name: string): ExistingRecords {
    // Sorted, because PowerDNS varies its order, and a problem's wording must not vary with it.
    const foreignTypes = (this.#foreign.get(name) ?? []).map(({ type }) => type).sort();
    const blockedBecause = this.#delegationOf(name) ?? this.#rivalMarkerOf(name);
    return { owned: this.owned.get(name), foreignTypes, blockedBecause };
  }

  #takeMarked(place: string, ownerId: string): void {
    const [text, another] = this.#recordsAt(place, 'TXT');
    const proof = text?.value ?? '';
    const marker = another ? undefined : parseMarker(proof);
    const name = nameMarkedAt(place) ?? marker?.name;
    if (marker?.owner !== ownerId || name === undefined) return;
    if (markerPlace(name, this.#zone) !== place) return;

    const types = RECORD_TYPES.filter((type) => marker.types.includes(type));
    const sets = types.flatMap((type) => this.#takeSet(name, type) ?? []);
    this.#takeSet(place, 'TXT');
    this.owned.set(name, { namespace: marker.namespace, types, sets, proof });
  }

  #takeSet(name: string, type: string): RecordSet | undefined {
    const records = this.#recordsAt(name, type);
    const rest = this.#foreign.get(name)?.filter((record) => record.type !== type);
    if (rest?.length) this.#foreign.set(name, rest);
    else this.#foreign.delete(name);
    const values = records.flatMap(({ value }) => value ?? []).sort();
    return records[0] && { type, ttl: records[0].ttl, values };
  }

  /** The server would take a record below a delegation, and never answer with it. */
  #delegationOf(name: string): string | undefined {
    for (const suffix of suffixesOf(name)) {
      if (this.#recordsAt(suffix, 'DNAME').length > 0) return `${suffix} has a DNAME`;
      if (suffix === this.#zone) break;
      if (this.#recordsAt(suffix, 'NS').length > 0)
        return `${suffix} is delegated to other servers`;
    }
    return undefined;
  }

  #rivalMarkerOf(name: string): string | undefined {
    const place = markerPlace(name, this.#zone);
    const [rival, another] = [...this.#recordsAt(place, 'TXT'), ...this.#recordsAt(place, 'CNAME')];
    if (rival === undefined) return undefined;
    const owner = another ? undefined : parseMarker(rival.value ?? '')?.owner;
    return owner ? `the name belongs to owner ${owner}` : `${place} holds something unknown`;
  }

  /** A transfer may repeat a record, and the repeat must be ignored (RFC 5936, 2.2). */
  #recordsAt(name: string, type: string): ZoneRecord[] {
    const records = this.#foreign.get(name)?.filter((record) => record.type === type) ?? [];
    return [...new Map(records.map((record) => [record.value, record])).values()];
  }
}

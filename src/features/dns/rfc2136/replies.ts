/** Reads what a server sent. Nothing is returned unless all of it is covered by a valid signature. */
import rcodes from 'dns-packet/rcodes.js';
import { messageOf, UnavailableError } from '../../../runtime/errors.js';
import { yieldToEventLoop } from '../../../runtime/event-loop.js';
import type { TsigSession } from './tsig.js';
import { decodeMessage, decodeValue, type Message } from './wire.js';

/** A request that has been signed and sent, and the messages that come back. */
export interface Exchange {
  readonly id: number;
  readonly opcode: number;
  readonly session: TsigSession;
  readonly replies: AsyncIterable<Buffer> | Iterable<Buffer>;
}

export interface ZoneRecord {
  readonly name: string;
  readonly type: string;
  readonly ttl: number;
  /** Only for the types that Berth writes. */
  readonly value: string | undefined;
}

/** PowerDNS gives the same bare answer for all of these. */
const KEY_OR_CLOCK =
  '; the likely causes are a wrong TSIG key name, algorithm or secret, clocks more than 5 minutes apart, or a zone that this key may not use';
const LIKELY_CAUSES = new Map([
  ['NOTAUTH', KEY_OR_CLOCK],
  ['REFUSED', KEY_OR_CLOCK],
]);

const NOT_AUTHORITATIVE = '; it is not authoritative for that zone, or this key may not use it';

/** A zone is held in memory, and an endless one must not take admission down with it. */
const MAX_RECORDS = 500_000;

/** The server's verdict on an UPDATE, such as NOERROR. */
export async function readVerdict(exchange: Exchange): Promise<string> {
  for await (const bytes of exchange.replies) return rcodeOf(readReply(bytes, exchange));
  throw new UnavailableError('the server closed the connection without answering an update');
}

/** The numbers of the SOA that a reply starts with. They are its last 20 bytes, and the serial is the first. */
export async function readVersion(zone: string, exchange: Exchange): Promise<Buffer> {
  for await (const bytes of exchange.replies) {
    const [first] = readReply(bytes, exchange).answers;
    if (first?.type === 'SOA' && first.name === zone)
      return bytes.subarray(first.end - 20, first.end);
    break;
  }
  throw new UnavailableError(`the server does not give the SOA of ${zone}`);
}

/** Every record of a zone. A transfer starts with the SOA, and is whole once that comes again. */
export async function readTransfer(zone: string, exchange: Exchange): Promise<ZoneRecord[]> {
  const records: ZoneRecord[] = [];
  for await (const bytes of exchange.replies) {
    const reply = readReply(bytes, exchange);
    if (reply.rcode !== 0) {
      const rcode = rcodeOf(reply);
      const meaning = rcode === 'NOTAUTH' ? NOT_AUTHORITATIVE : '';
      throw new UnavailableError(`the server answers ${rcode} to a transfer of ${zone}${meaning}`);
    }
    for (const record of reply.answers) {
      const { name, type, ttl } = record;
      const isSoa = type === 'SOA' && name === zone;
      if (isSoa && records.length > 0) {
        if (record === reply.answers.at(-1) && exchange.session.vouched) return records;
        throw new UnavailableError(`the transfer of ${zone} does not end with a signed SOA`);
      }
      if (!isSoa && records.length === 0) {
        throw new UnavailableError(`the transfer of ${zone} does not start with its SOA`);
      }
      records.push({ name, type, ttl, value: parsing(() => decodeValue(bytes, record)) });
    }
    if (records.length > MAX_RECORDS) {
      throw new UnavailableError(`${zone} has more than the limit of ${MAX_RECORDS} records`);
    }
    await yieldToEventLoop();
  }
  throw new UnavailableError(`the transfer of ${zone} was cut off`);
}

function readReply(bytes: Buffer, { id, opcode, session }: Exchange): Message {
  return parsing(() => {
    const reply = decodeMessage(bytes);
    if (!reply.isReply || reply.id !== id || reply.opcode !== opcode) {
      throw new Error('it answers another request');
    }
    if (reply.rcode !== 0 && reply.additionals.length === 0) {
      throw new UnavailableError(
        `the server answers ${rcodeOf(reply)}, without a signature${LIKELY_CAUSES.get(rcodeOf(reply)) ?? ''}`,
      );
    }
    session.verify(reply);
    return reply;
  });
}

/** Reading past the end of a Buffer throws, which is the bounds check for all of the decoding. */
function parsing<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnavailableError) throw error;
    throw new UnavailableError(`the server's reply is malformed: ${messageOf(error)}`);
  }
}

function rcodeOf({ rcode }: Message): string {
  return rcodes.toString(rcode).replace('_', ' ');
}

/**
 * DNS messages. dns-packet codes names and record data. The frames around them are ours, because it
 * cannot write the empty records that UPDATE is made of, nor say where a signature starts.
 */
import dnsPacket from 'dns-packet';
import types from 'dns-packet/types.js';
import { normaliseName } from '../names.js';
import { addressTarget } from '../records.js';

interface Codec<T> {
  encode(value: T): Buffer;
  /** `bytes` is the length of what the latest call read. */
  readonly decode: { (bytes: Buffer, offset: number, options?: object): T; bytes: number };
}

/** Exports that its type declarations leave out. Record data comes with its length in front. */
const codecs = dnsPacket as unknown as {
  readonly name: Codec<string>;
  readonly txt: Codec<Buffer[]>;
  record(type: string): Codec<string>;
};

/** PowerDNS's own types, which dns-packet does not know. */
const PRIVATE_TYPES: Record<number, string> = { 65_305: 'ANAME', 65_401: 'ALIAS', 65_402: 'LUA' };

export const CLASS = { IN: 1, NONE: 254, ANY: 255 } as const;
export const OPCODE = { QUERY: 0, UPDATE: 5 } as const;
const HEADER_BYTES = 12;
/** Where the header counts the additional records. */
export const ADDITIONAL_COUNT_AT = 10;
const MAX_TXT_STRING_BYTES = 255;

/** A record's frame. Offsets are into its message, which names in the data may point back into. */
export interface WireRecord {
  readonly name: string;
  readonly type: string;
  readonly class: number;
  readonly ttl: number;
  readonly start: number;
  readonly dataStart: number;
  readonly end: number;
}

export interface Message {
  readonly bytes: Buffer;
  readonly id: number;
  readonly isReply: boolean;
  readonly opcode: number;
  readonly rcode: number;
  readonly answers: readonly WireRecord[];
  readonly additionals: readonly WireRecord[];
}

export function uint(value: number, length: 2 | 4 | 6): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

export function encodeName(name: string): Buffer {
  return codecs.name.encode(name);
}

/** The name, and the offset after it. A dot inside a label comes out escaped. */
export function decodeName(bytes: Buffer, offset: number): [string, number] {
  const name = codecs.name.decode(bytes, offset, { mail: true });
  return [normaliseName(name), offset + codecs.name.decode.bytes];
}

/** A question, which is also how a record starts. */
export function encodeQuestion(name: string, type: string, recordClass: number): Buffer {
  return Buffer.concat([encodeName(name), uint(types.toType(type), 2), uint(recordClass, 2)]);
}

/** A record with no data. In an UPDATE, its class and section say what to test or delete. */
export function encodeEmptyRecord(name: string, type: string, recordClass: number): Buffer {
  return Buffer.concat([encodeQuestion(name, type, recordClass), uint(0, 4), uint(0, 2)]);
}

export function encodeRecord(name: string, type: string, ttl: number, value: string): Buffer {
  const data =
    type === 'TXT' ? codecs.txt.encode(txtStrings(value)) : codecs.record(type).encode(value);
  return Buffer.concat([encodeQuestion(name, type, CLASS.IN), uint(ttl, 4), data]);
}

/** An SOA that only says which version of the zone the sender has. Its two names are left empty. */
export function encodeVersion(zone: string, numbers: Buffer): Buffer {
  const data = Buffer.concat([uint(0, 2), numbers]);
  const head = [encodeQuestion(zone, 'SOA', CLASS.IN), uint(0, 4), uint(data.length, 2)];
  return Buffer.concat([...head, data]);
}

function txtStrings(text: string): Buffer[] {
  const bytes = Buffer.from(text, 'latin1');
  return Array.from({ length: Math.ceil(bytes.length / MAX_TXT_STRING_BYTES) }, (_, index) =>
    bytes.subarray(index * MAX_TXT_STRING_BYTES, (index + 1) * MAX_TXT_STRING_BYTES),
  );
}

/** The question, and then up to three sections of records. */
export function encodeMessage(id: number, opcode: number, sections: readonly Buffer[][]): Buffer {
  const counts = [0, 1, 2, 3].map((index) => uint(sections[index]?.length ?? 0, 2));
  return Buffer.concat([uint(id, 2), uint(opcode << 11, 2), ...counts, ...sections.flat()]);
}

/** Throws unless the bytes are exactly one message. Data is left alone, so any type will do. */
export function decodeMessage(bytes: Buffer): Message {
  let offset = HEADER_BYTES;
  const readSection = (countAt: number): WireRecord[] => {
    const records = [];
    for (let left = bytes.readUInt16BE(countAt); left > 0; left--) {
      const record = decodeRecord(bytes, offset);
      records.push(record);
      offset = record.end;
    }
    return records;
  };
  for (let left = bytes.readUInt16BE(4); left > 0; left--)
    offset = decodeName(bytes, offset)[1] + 4;
  const answers = readSection(6);
  readSection(8);
  const additionals = readSection(ADDITIONAL_COUNT_AT);
  if (offset !== bytes.length) throw new Error('its records do not add up to its length');
  const flags = bytes.readUInt16BE(2);
  return {
    bytes,
    id: bytes.readUInt16BE(0),
    isReply: flags >> 15 === 1,
    opcode: (flags >> 11) & 0xf,
    rcode: flags & 0xf,
    answers,
    additionals,
  };
}

function decodeRecord(bytes: Buffer, start: number): WireRecord {
  const [name, offset] = decodeName(bytes, start);
  const code = bytes.readUInt16BE(offset);
  const dataStart = offset + 10;
  return {
    name,
    type: PRIVATE_TYPES[code] ?? types.toString(code).replace('UNKNOWN_', 'TYPE'),
    class: bytes.readUInt16BE(offset + 2),
    ttl: bytes.readUInt32BE(offset + 4),
    start,
    dataStart,
    end: dataStart + bytes.readUInt16BE(offset + 8),
  };
}

/** The data as normalised text, for the types that Berth writes. */
export function decodeValue(bytes: Buffer, { type, dataStart }: WireRecord): string | undefined {
  const lengthAt = dataStart - 2;
  if (type === 'CNAME') return decodeName(bytes, dataStart)[0];
  if (type === 'TXT') return Buffer.concat(codecs.txt.decode(bytes, lengthAt)).toString('latin1');
  if (type !== 'A' && type !== 'AAAA') return undefined;
  const text = codecs.record(type).decode(bytes, lengthAt);
  return addressTarget(text)?.value ?? text;
}

/** Transaction signatures, as in RFC 8945. */
import { createHmac, timingSafeEqual, type KeyObject } from 'node:crypto';
import { UnavailableError } from '../../../runtime/errors.js';
import { ZoneError } from '../provider.js';
import { reasons } from '../reasons.js';
import {
  ADDITIONAL_COUNT_AT,
  CLASS,
  decodeName,
  encodeName,
  encodeQuestion,
  uint,
  type Message,
  type WireRecord,
} from './wire.js';

/** Knot also answers so when it knows the key, and its ACL does not cover the request. */
export class BadKeyError extends ZoneError {}

export interface TsigKey {
  readonly name: string;
  /** As on the wire: `hmac-sha256`. */
  readonly algorithm: string;
  /** Unlike a Buffer, it shows nothing when logged. */
  readonly secret: KeyObject;
}

interface Signature {
  readonly record: WireRecord;
  readonly algorithm: string;
  readonly time: number;
  readonly fudge: number;
  readonly mac: Buffer;
  readonly originalId: number;
  readonly error: number;
  readonly other: Buffer;
}

type Variables = Pick<Signature, 'time' | 'fudge' | 'error' | 'other'>;

/** The difference between clocks that the RFC recommends to allow. */
const FUDGE_SECONDS = 300;
const MAX_UNSIGNED_IN_A_ROW = 99;
const BADSIG = 16;
const BADKEY = 17;
const BADTIME = 18;

/** One request and its replies. Each reply's MAC covers the MAC before it, so order matters. */
export class TsigSession {
  readonly #key: TsigKey;
  readonly #nowSeconds: () => number;
  #previousMac: Buffer = Buffer.alloc(0);
  #verified = 0;
  #unsigned: Buffer[] = [];

  constructor(key: TsigKey, now: () => number) {
    this.#key = key;
    this.#nowSeconds = () => Math.floor(now() / 1000);
  }

  /** Whether every reply so far is covered by a valid signature. */
  get vouched(): boolean {
    return this.#verified > 0 && this.#unsigned.length === 0;
  }

  sign(request: Buffer): Buffer {
    const { name, algorithm } = this.#key;
    const time = this.#nowSeconds();
    const variables = { time, fudge: FUDGE_SECONDS, error: 0, other: Buffer.alloc(0) };
    this.#previousMac = this.#mac([request, ...this.#allVariables(variables)]);
    const data = Buffer.concat([
      encodeName(algorithm),
      ...timers(variables),
      sized(this.#previousMac),
      request.subarray(0, 2),
      uint(variables.error, 2),
      sized(variables.other),
    ]);
    const record = [encodeQuestion(name, 'TSIG', CLASS.ANY), uint(0, 4), sized(data)];
    return Buffer.concat([withAdditionals(request, +1), ...record]);
  }

  /** Throws if the reply's signature is wrong, or if the server rejected ours. */
  verify(reply: Message): void {
    const signature = signatureOf(reply);
    if (signature === undefined) {
      if (this.#verified > 0 && this.#unsigned.push(reply.bytes) <= MAX_UNSIGNED_IN_A_ROW) return;
      throw new UnavailableError("the server's reply is not signed");
    }
    // These two errors arrive unsigned, so they are trusted only to word the error message.
    const { name, algorithm } = this.#key;
    if (signature.error === BADKEY) {
      const cause = `the server knows no TSIG key ${name} with algorithm ${algorithm}, or does not let it do this (BADKEY)`;
      throw new BadKeyError(reasons['dns-key-rejected'], cause);
    }
    if (signature.error === BADSIG) {
      const cause = `the server has another secret for TSIG key ${name} (BADSIG)`;
      throw new ZoneError(reasons['dns-key-rejected'], cause);
    }
    if (!this.#isGenuine(reply, signature)) {
      throw new UnavailableError("the signature on the server's reply is wrong");
    }
    this.#checkClocks(signature);
    if (signature.error !== 0 || signature.other.length > 0) {
      throw new UnavailableError(`the server reports TSIG error ${signature.error}`);
    }
    this.#previousMac = signature.mac;
    this.#unsigned = [];
    this.#verified += 1;
  }

  #isGenuine(reply: Message, signature: Signature): boolean {
    const { record, mac } = signature;
    const expected = this.#mac([
      sized(this.#previousMac),
      ...this.#unsigned,
      withAdditionals(reply.bytes.subarray(0, record.start), -1),
      ...(this.#verified === 0 ? this.#allVariables(signature) : timers(signature)),
    ]);
    return (
      record.name === this.#key.name &&
      record.class === CLASS.ANY &&
      record.ttl === 0 &&
      signature.algorithm === this.#key.algorithm &&
      signature.originalId === reply.id &&
      mac.length === expected.length &&
      timingSafeEqual(mac, expected)
    );
  }

  #checkClocks({ error, time, fudge, other }: Signature): void {
    const serverTime = error === BADTIME && other.length === 6 ? other.readUIntBE(0, 6) : time;
    const lead = this.#nowSeconds() - serverTime;
    if (error !== BADTIME && Math.abs(lead) <= fudge) return;
    const gap = `${Math.round(Math.abs(lead) / 60)} minutes ${lead > 0 ? 'ahead of' : 'behind'}`;
    const cause = `Berth's clock is about ${gap} the server's (BADTIME)`;
    throw new ZoneError(reasons['dns-clock-skewed'], cause);
  }

  #allVariables(variables: Variables): Buffer[] {
    const { name, algorithm } = this.#key;
    return [
      encodeName(name),
      uint(CLASS.ANY, 2),
      uint(0, 4),
      encodeName(algorithm),
      ...timers(variables),
      uint(variables.error, 2),
      sized(variables.other),
    ];
  }

  #mac(parts: readonly Buffer[]): Buffer {
    const hmac = createHmac(this.#key.algorithm.replace('hmac-', ''), this.#key.secret);
    for (const part of parts) hmac.update(part);
    return hmac.digest();
  }
}

function timers({ time, fudge }: Variables): Buffer[] {
  return [uint(time, 6), uint(fudge, 2)];
}

function sized(bytes: Buffer): Buffer {
  return Buffer.concat([uint(bytes.length, 2), bytes]);
}

/** A copy. A MAC covers the message as it was before its signature was counted. */
function withAdditionals(message: Buffer, difference: number): Buffer {
  const copy = Buffer.from(message);
  copy.writeUInt16BE(copy.readUInt16BE(ADDITIONAL_COUNT_AT) + difference, ADDITIONAL_COUNT_AT);
  return copy;
}

function signatureOf({ bytes, additionals }: Message): Signature | undefined {
  const record = additionals.at(-1);
  if (record?.type !== 'TSIG') return undefined;
  const [algorithm, timeAt] = decodeName(bytes, record.dataStart);
  const macAt = timeAt + 10;
  const macEnd = macAt + bytes.readUInt16BE(macAt - 2);
  const other = bytes.subarray(macEnd + 6);
  if (bytes.readUInt16BE(macEnd + 4) !== other.length) throw new Error('its signature is cut off');
  return {
    record,
    algorithm,
    time: bytes.readUIntBE(timeAt, 6),
    fudge: bytes.readUInt16BE(timeAt + 6),
    mac: bytes.subarray(macAt, macEnd),
    originalId: bytes.readUInt16BE(macEnd),
    error: bytes.readUInt16BE(macEnd + 2),
    other,
  };
}

import { isAscii } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { HttpError } from './http-error.js';

const MIB = 1024 * 1024;

/** A write may be 3 MiB, Go escapes `<` as six bytes, and an UPDATE review holds two objects. */
const MAX_BODY_BYTES = 32 * MIB;
/** Nearly every review is smaller than this, and is parsed without a look at it first. */
const LARGE_BODY_BYTES = MIB / 4;
/** Each size has its own allowance, so that a flood of large bodies cannot shut out ordinary ones. */
const BYTES_IN_FLIGHT = { ordinary: 16 * MIB, large: MAX_BODY_BYTES };
/** The time and memory of JSON.parse follow the number of values. Etcd's 1.5 MiB holds far fewer. */
const MAX_VALUES = 500_000;

export interface BodyTicket {
  readonly body: unknown;
  /** Returns the body's bytes to the allowance. Call it once the reply has been made. */
  release(): void;
}

/** Reads JSON bodies, within limits on each one's size and on the bytes held for all of them. */
export class BodyReader {
  readonly #held = { ordinary: 0, large: 0 };

  get bytesInFlight(): number {
    return this.#held.ordinary + this.#held.large;
  }

  read(
    request: IncomingMessage,
    done: (error: HttpError | null, ticket?: BodyTicket) => void,
  ): void {
    const declared = Number(request.headers['content-length'] ?? NaN);
    if (declared > MAX_BODY_BYTES) return done(tooLarge());
    let pool: keyof typeof BYTES_IN_FLIGHT = declared > LARGE_BODY_BYTES ? 'large' : 'ordinary';
    if (this.#held[pool] + declared > BYTES_IN_FLIGHT[pool]) return done(busy());

    // Bytes are counted as they arrive, so that a slow client holds no more than it has sent.
    let chunks: Buffer[] | undefined = [];
    let size = 0;
    const release = (): void => {
      this.#held[pool] -= size;
      size = 0;
    };
    const fail = (error: HttpError): void => {
      if (chunks === undefined) return;
      chunks = undefined;
      release();
      done(error);
    };
    request.on('data', (chunk: Buffer) => {
      if (chunks === undefined) return;
      const grown = size + chunk.length;
      release();
      if (grown > LARGE_BODY_BYTES) pool = 'large';
      size = grown;
      this.#held[pool] += size;
      if (size > MAX_BODY_BYTES) fail(tooLarge());
      else if (this.#held[pool] > BYTES_IN_FLIGHT[pool]) fail(busy());
      else chunks.push(chunk);
    });
    request.on('error', () => fail(new HttpError(400, 'The request ended before its body did.')));
    request.on('end', () => {
      if (chunks === undefined) return;
      let body: unknown;
      try {
        body = parse(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
      } catch (error) {
        return fail(error as HttpError);
      }
      chunks = undefined;
      done(null, { body, release });
    });
  }
}

function parse(bytes: Buffer): unknown {
  if (bytes.length > LARGE_BODY_BYTES && hasTooManyValues(bytes)) {
    throw new HttpError(413, `The body holds more than ${MAX_VALUES} JSON values.`);
  }
  try {
    // Most reviews are ASCII, which is copied far faster than UTF-8 is decoded.
    return JSON.parse(bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8'));
  } catch {
    // The parser's own message quotes the body, which must stay out of logs.
    throw new HttpError(400, 'The body is not valid JSON.');
  }
}

const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = Buffer.from('"\\,[{');

function hasTooManyValues(bytes: Buffer): boolean {
  let values = 0;
  let inString = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) inString = !inString;
    else if (byte === BACKSLASH) index++;
    else if (
      !inString &&
      (byte === COMMA || byte === BRACKET || byte === BRACE) &&
      ++values > MAX_VALUES
    )
      return true;
  }
  return false;
}

function tooLarge(): HttpError {
  return new HttpError(413, `The body is larger than ${MAX_BODY_BYTES / MIB} MiB.`);
}

function busy(): HttpError {
  return new HttpError(503, 'Too many request bytes are in flight.');
}

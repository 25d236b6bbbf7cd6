import type { IncomingMessage } from 'node:http';
import { scanJson } from '../kube/json-scan.js';
import { HttpError } from './http-error.js';

export const MIB = 1024 * 1024;

/** A write may be 3 MiB, Go escapes `<` as six bytes, and an UPDATE review holds two objects. */
export const MAX_BODY_BYTES = 32 * MIB;
/** Etcd stores no larger object, so only an unusual review is bigger than this. */
const LARGE_BODY_BYTES = 1.5 * MIB;
/** A socket buffers this much whether or not it is read, so pausing a smaller body saves nothing. */
const SMALL_BODY_BYTES = 64 * 1024;
/** For each size class: the bytes of partly received bodies at which reading pauses. */
const RECEIVING_BYTES = 2 * MIB;
/** The time and memory of JSON.parse follow the number of values. Etcd's 1.5 MiB holds far fewer. */
const MAX_VALUES = 500_000;

export interface Body {
  readonly json: unknown;
  /** The bytes that its namespace must find room for. None for a large body, which is still counted here. */
  readonly unreservedBytes: number;
  /** Call it once the reply has been made. */
  release(): void;
}

/** Bodies of about one size that are being received, oldest first. */
interface SizeClass {
  readonly requests: Set<IncomingMessage>;
  bytes: number;
}

/**
 * Reads one feature's JSON bodies in bounded memory. A body's namespace is not known until it has
 * been parsed, so refusing an ordinary one could punish the wrong tenant. It waits instead, and only
 * behind bodies of about its own size. Bytes count as they arrive, so a slow client holds no more
 * than it has sent.
 */
export class BodyReader {
  readonly #maxLargeBytes: number;
  readonly #classes = new Map<number, SizeClass>();
  #largeBytes = 0;
  #receivingBytes = 0;

  /** Large bodies are refused once they hold `maxLargeBytes` together. One alone is always read. */
  constructor(maxLargeBytes: number) {
    this.#maxLargeBytes = maxLargeBytes;
  }

  get bytesInFlight(): number {
    return this.#largeBytes + this.#receivingBytes;
  }

  read(request: IncomingMessage, done: (error: HttpError | null, body?: Body) => void): void {
    const declared = Number(request.headers['content-length'] ?? 0);
    const refusal = declared > LARGE_BODY_BYTES ? this.#refusalOf(declared, 0) : undefined;
    if (refusal) return done(refusal);

    const chunks: Buffer[] = [];
    let size = 0;
    let sizeClass = this.#classOf(declared);
    sizeClass?.requests.add(request);
    let isLarge = declared > LARGE_BODY_BYTES;
    const release = (): void => {
      if (isLarge) this.#largeBytes -= size;
      else this.#receivingBytes -= size;
      if (sizeClass) leave(sizeClass, request, size);
      [size, sizeClass] = [0, undefined];
    };
    const finish = (error: HttpError | null, body?: Body): void => {
      request.off('data', onData).off('end', onEnd).off('error', onError).resume();
      if (error || !isLarge) release();
      done(error, body);
    };
    const onData = (chunk: Buffer): void => {
      // Without a Content-Length, a body turns out to be large only as it arrives.
      if (!isLarge && size + chunk.length > LARGE_BODY_BYTES) {
        this.#receivingBytes -= size;
        this.#largeBytes += size;
        isLarge = true;
      }
      const error = isLarge ? this.#refusalOf(chunk.length, size) : undefined;
      if (error) return finish(error);
      chunks.push(chunk);
      size += chunk.length;
      if (isLarge) this.#largeBytes += chunk.length;
      else this.#receivingBytes += chunk.length;
      if (sizeClass === undefined) return;
      sizeClass.bytes += chunk.length;
      if (size > SMALL_BODY_BYTES && mustWait(sizeClass, request)) request.pause();
    };
    const onEnd = (): void => {
      const json = parse(Buffer.concat(chunks.splice(0)));
      if (json instanceof HttpError) finish(json);
      else finish(null, { json, unreservedBytes: isLarge ? 0 : size, release });
    };
    const onError = (): void =>
      finish(new HttpError(400, 'The request ended before its body did.'));
    request.on('data', onData).on('end', onEnd).on('error', onError);
  }

  /** Why a large body that holds `own` bytes may not have `more`. */
  #refusalOf(more: number, own: number): HttpError | undefined {
    if (own + more > MAX_BODY_BYTES)
      return new HttpError(413, `The body is larger than ${MAX_BODY_BYTES / MIB} MiB.`);
    if (this.#largeBytes > own && this.#largeBytes + more > this.#maxLargeBytes)
      return new HttpError(503, 'Too many request bytes are in flight.');
    return undefined;
  }

  /** One class for each power of two. Bodies of unknown length, declared as 0, share one. */
  #classOf(declared: number): SizeClass | undefined {
    if ((declared > 0 && declared <= SMALL_BODY_BYTES) || declared > LARGE_BODY_BYTES)
      return undefined;
    const power = Math.ceil(Math.log2(declared));
    const sizeClass = this.#classes.get(power) ?? { requests: new Set(), bytes: 0 };
    this.#classes.set(power, sizeClass);
    return sizeClass;
  }
}

/** The oldest request is never paused, so the class always drains. */
function mustWait({ requests: [oldest], bytes }: SizeClass, request: IncomingMessage): boolean {
  return bytes > RECEIVING_BYTES && request !== oldest;
}

function leave(sizeClass: SizeClass, request: IncomingMessage, bytes: number): void {
  sizeClass.requests.delete(request);
  sizeClass.bytes -= bytes;
  for (const waiting of sizeClass.requests) {
    waiting.resume();
    if (sizeClass.bytes > RECEIVING_BYTES) break;
  }
}

function parse(bytes: Buffer): unknown {
  const text = bytes.toString();
  if (text.length > MAX_VALUES && scanJson(text, MAX_VALUES).values > MAX_VALUES)
    return new HttpError(413, `The body holds more than ${MAX_VALUES} JSON values.`);
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the body, which must stay out of logs.
    return new HttpError(400, 'The body is not valid JSON.');
  }
}

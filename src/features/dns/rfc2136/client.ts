import { createSecretKey, randomInt } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import type { ControllerContext } from '../../../controller/controller.js';
import { unreadable } from '../../../files/text.js';
import { codeOf, messageOf, UnavailableError } from '../../../runtime/errors.js';
import { dnsMetrics } from '../metrics.js';
import { normaliseName } from '../names.js';
import { ZoneError } from '../provider.js';
import { reasons } from '../reasons.js';
import type { Rfc2136Settings } from '../settings.js';
import {
  readTransfer,
  readVerdict,
  readVersion,
  type Exchange,
  type ZoneRecord,
} from './replies.js';
import { TsigSession, type TsigKey } from './tsig.js';
import { CLASS, encodeMessage, encodeQuestion, encodeVersion, OPCODE, uint } from './wire.js';

export type ClientContext = Pick<ControllerContext, 'clock' | 'metrics' | 'signal' | 'assertValid'>;

const BASE64 = /^(?=.)([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

export class NoAnswerError extends UnavailableError {}

/** Signed requests to a primary server, each on a TCP connection of its own. */
export class DnsClient {
  readonly #settings: Rfc2136Settings;
  readonly #context: ClientContext;

  constructor(settings: Rfc2136Settings, context: ClientContext) {
    this.#settings = settings;
    this.#context = context;
  }

  async transfer(zone: string): Promise<ZoneRecord[]> {
    this.#context.metrics.counter(dnsMetrics.requests).inc({ zone, operation: 'transfer' });
    const question = encodeQuestion(zone, 'AXFR', CLASS.IN);
    return readTransfer(zone, await this.#exchange(OPCODE.QUERY, [[question]]));
  }

  /** Asks for the changes since the zone's present version (RFC 1995). That needs the right to transfer it, and sends one record. */
  async transferNothing(zone: string): Promise<void> {
    this.#context.metrics.counter(dnsMetrics.requests).inc({ zone, operation: 'probe' }, 2);
    const ask = async (type: string, authority: Buffer[]): Promise<Buffer> => {
      const question = encodeQuestion(zone, type, CLASS.IN);
      return readVersion(zone, await this.#exchange(OPCODE.QUERY, [[question], [], authority]));
    };
    await ask('IXFR', [encodeVersion(zone, await ask('SOA', []))]);
  }

  /** Throws unless the server takes an update with nothing in it. */
  async updateNothing(zone: string): Promise<void> {
    this.#context.metrics.counter(dnsMetrics.requests).inc({ zone, operation: 'probe' });
    const question = encodeQuestion(zone, 'SOA', CLASS.IN);
    const verdict = await readVerdict(await this.#exchange(OPCODE.UPDATE, [[question]]));
    if (verdict !== 'NOERROR')
      throw new UnavailableError(`the server answers ${verdict} to any update of ${zone}`);
  }

  /** Resolves with the server's verdict. After a throw, the update may or may not have landed. */
  async update(zone: string, prerequisites: Buffer[], updates: Buffer[]): Promise<string> {
    this.#context.metrics.counter(dnsMetrics.requests).inc({ zone, operation: 'update' });
    const question = encodeQuestion(zone, 'SOA', CLASS.IN);
    return readVerdict(await this.#exchange(OPCODE.UPDATE, [[question], prerequisites, updates]));
  }

  async #exchange(opcode: number, sections: Buffer[][]): Promise<Exchange> {
    const id = randomInt(2 ** 16);
    const session = new TsigSession(await this.#readKey(), () => this.#context.clock.now());
    const request = session.sign(encodeMessage(id, opcode, sections));
    return { id, opcode, session, replies: this.#send(request) };
  }

  /** Read each time, so that a rotated Secret takes effect as soon as the kubelet delivers it. */
  async #readKey(): Promise<TsigKey> {
    const { tsigSecretFile: path, tsigKeyName, tsigAlgorithm } = this.#settings;
    const reason = reasons['dns-key-rejected'];
    const text = await readFile(path, 'utf8').catch((error: unknown) => {
      throw new ZoneError(reason, `cannot read the TSIG secret ${unreadable(path, error).message}`);
    });
    const base64 = text.replace(/\s/g, '');
    if (!BASE64.test(base64)) {
      throw new ZoneError(reason, `${path} must hold the TSIG secret in base64, and nothing else`);
    }
    const secret = createSecretKey(base64, 'base64');
    return { name: normaliseName(tsigKeyName), algorithm: tsigAlgorithm, secret };
  }

  /** The connection closes when the reader stops. */
  async *#send(request: Buffer): AsyncGenerator<Buffer> {
    const { host, port, timeoutSeconds } = this.#settings;
    const { clock, signal } = this.#context;
    signal.throwIfAborted();
    const socket = connect({ host, port, noDelay: true });
    const abort = (): void => void socket.destroy(new Error('Berth is stopping'));
    const startTimer = (): (() => void) =>
      clock.after(timeoutSeconds * 1000, () =>
        socket.destroy(new NoAnswerError(`no answer within ${timeoutSeconds} s`)),
      );
    let cancelTimer = startTimer();
    signal.addEventListener('abort', abort);
    try {
      await new Promise((resolve, reject) => socket.once('connect', resolve).on('error', reject));
      // Connecting takes time, and a leader that was deposed meanwhile must not write.
      this.#context.assertValid();
      socket.write(Buffer.concat([uint(request.length, 2), request]));
      for await (const message of splitMessages(socket)) {
        cancelTimer();
        yield message;
        cancelTimer = startTimer();
      }
    } catch (error) {
      const cause = codeOf(error) ?? messageOf(error);
      const Failure = error instanceof NoAnswerError ? NoAnswerError : UnavailableError;
      throw new Failure(`the connection to ${host} port ${port} failed: ${cause}`);
    } finally {
      cancelTimer();
      signal.removeEventListener('abort', abort);
      socket.destroy();
    }
  }
}

/** Over TCP, each message has its length in front. An unfinished one at the end is dropped. */
async function* splitMessages(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 2 && pending.length >= 2 + pending.readUInt16BE(0)) {
      const end = 2 + pending.readUInt16BE(0);
      yield pending.subarray(2, end);
      pending = pending.subarray(end);
    }
  }
}

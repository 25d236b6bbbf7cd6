import { createHmac, createSecretKey } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import packet, { type Answer } from 'dns-packet';
import fc from 'fast-check';
import { addressTarget } from '../../../../../src/features/dns/records.js';
import {
  readTransfer,
  readVerdict,
  type Exchange,
} from '../../../../../src/features/dns/rfc2136/replies.js';
import { TsigSession } from '../../../../../src/features/dns/rfc2136/tsig.js';
import {
  decodeMessage,
  decodeValue,
  encodeMessage,
  encodeQuestion,
  encodeRecord,
  OPCODE,
} from '../../../../../src/features/dns/rfc2136/wire.js';
import { UnavailableError } from '../../../../../src/runtime/errors.js';

const ZONE = 'example.test';
const ID = 0x1234;
const NOW = 1_700_000_000;
const SECRET = Buffer.from('test-vector');
const KEY = { name: 'vec', algorithm: 'hmac-sha256', secret: createSecretKey(SECRET) };
const REQUEST = encodeMessage(ID, OPCODE.UPDATE, [
  [encodeQuestion(ZONE, 'SOA', 1)],
  [],
  [encodeRecord(`a.${ZONE}`, 'A', 60, '192.0.2.1')],
]);
/** BIND accepts this MAC for REQUEST. */
const REQUEST_MAC = '98e3ff76e6e8f1dceb4f965edd3783ee42e4631d7b160b217f08964116412c9d';

const SOA: Answer = { name: ZONE, type: 'SOA', data: { mname: 'ns.test', rname: 'root.test' } };
const WWW: Answer = { name: `WWW.${ZONE}`, type: 'A', ttl: 60, data: '192.0.2.1' };
const ALIAS: Answer = { name: `a.${ZONE}`, type: 'CNAME', ttl: 5, data: 'LB.test' };

interface Reply {
  readonly answers?: Answer[];
  readonly flags?: number;
  readonly unsigned?: boolean;
  readonly time?: number;
}

/** Signs as RFC 8945 describes, and shares no code with the reader. */
function serve(...replies: Reply[]): Buffer[] {
  const hex = (text: string): Buffer => Buffer.from(text, 'hex');
  const keyName = '0376656300';
  const algorithm = `0b${Buffer.from('hmac-sha256').toString('hex')}00`;
  let hmac = createHmac('sha256', SECRET).update(hex(`0020${REQUEST_MAC}`));
  return replies.map(({ answers, flags, unsigned, time = NOW }, index) => {
    const body = packet.encode({ type: 'response', id: ID, flags, answers });
    hmac.update(body);
    if (unsigned) return body;
    const timers = `${time.toString(16).padStart(12, '0')}012c`;
    const all = `${keyName}00ff00000000${algorithm}${timers}00000000`;
    const mac = hmac.update(hex(index === 0 ? all : timers)).digest('hex');
    hmac = createHmac('sha256', SECRET).update(hex(`0020${mac}`));
    body.writeUInt16BE(1, 10);
    const record = `${keyName}00fa00ff00000000003d${algorithm}${timers}0020${mac}123400000000`;
    return Buffer.concat([body, hex(record)]);
  });
}

function exchange(opcode: number, replies: Buffer[]): Exchange {
  const session = new TsigSession(KEY, () => NOW * 1000);
  session.sign(REQUEST);
  return { id: ID, opcode, session, replies };
}

const transfer = (replies: Buffer[]) => readTransfer(ZONE, exchange(OPCODE.QUERY, replies));
const verdict = (replies: Buffer[]) => readVerdict(exchange(OPCODE.UPDATE, replies));

const TRANSFER = serve(
  { answers: [SOA, WWW] },
  { answers: [ALIAS], unsigned: true },
  { answers: [WWW] },
  { answers: [SOA] },
);
const VERDICT = serve({ flags: 0x2800 });

test('signs a request as BIND expects', () => {
  const signed = new TsigSession(KEY, () => NOW * 1000).sign(REQUEST);
  expect(signed.subarray(-38, -6).toString('hex')).toBe(REQUEST_MAC);
});

test('reads back any address that it writes', () => {
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), (text) => {
      const { type = '', value = '' } = addressTarget(text) ?? {};
      const bytes = encodeMessage(ID, OPCODE.QUERY, [[], [encodeRecord(ZONE, type, 60, value)]]);
      expect(decodeValue(bytes, decodeMessage(bytes).answers[0]!)).toBe(value);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

describe('a reply', () => {
  test('gives its verdict, or its records normalised', async () => {
    expect(await verdict(VERDICT)).toBe('NOERROR');
    expect(await verdict(serve({ flags: 0x2808 }))).toBe('NXRRSET');
    expect((await transfer(TRANSFER)).slice(1, 3)).toEqual([
      { name: `www.${ZONE}`, type: 'A', ttl: 60, value: '192.0.2.1' },
      { name: `a.${ZONE}`, type: 'CNAME', ttl: 5, value: 'lb.test' },
    ]);
  });

  test('is not believed without a signature', async () => {
    await expect(verdict(serve({ flags: 0x2800, unsigned: true }))).rejects.toThrow('not signed');
  });

  const opening = { answers: [SOA] };
  const unsigned = (count: number): Reply[] =>
    Array(count).fill({ answers: [WWW], unsigned: true });

  test('may follow 99 unsigned messages', async () => {
    expect(await transfer(serve(opening, ...unsigned(99), opening))).toHaveLength(100);
  });

  test.each<[string, Reply[], string]>([
    ['is empty', [], 'cut off'],
    ['stops before the closing SOA', [{ answers: [SOA, WWW] }], 'cut off'],
    ['is a refusal', [{ flags: 5 }], 'answers REFUSED'],
    ['fails half way', [opening, { flags: 2 }], 'answers SERVFAIL'],
    ['lacks the opening SOA', [{ answers: [WWW, SOA] }], 'does not start'],
    ['ends unsigned', [opening, { ...opening, unsigned: true }], 'signed SOA'],
    ['goes on after the closing SOA', [{ answers: [SOA, SOA, WWW] }], 'signed SOA'],
    ['has 100 unsigned messages in a row', [opening, ...unsigned(100), opening], 'not signed'],
    ['was signed an hour ago', [{ answers: [SOA, SOA], time: NOW - 3600 }], '60 minutes ahead'],
  ])('is no zone if it %s', async (_, replies, message) => {
    await expect(transfer(serve(...replies))).rejects.toThrow(message);
  });
});

describe.each([
  ['transfer', TRANSFER, transfer],
  ['verdict', VERDICT, verdict],
] as const)('a damaged %s', (_, intact, read) => {
  const which = fc.nat(intact.length - 1);
  const neverAccepts = (damaged: fc.Arbitrary<Buffer[]>): Promise<void> =>
    fc.assert(
      fc.asyncProperty(damaged, (replies) =>
        expect(read(replies)).rejects.toBeInstanceOf(UnavailableError),
      ),
      { seed: 1, numRuns: 1000 },
    );

  test('is refused when truncated', () =>
    neverAccepts(
      fc.tuple(which, fc.nat()).map(([index, at]) => {
        const message = intact[index]!;
        return intact.with(index, message.subarray(0, at % message.length));
      }),
    ));

  test('is refused when bytes change', () => {
    const edits = fc.array(fc.tuple(fc.nat(400), fc.nat(255)), { minLength: 1, maxLength: 3 });
    // The names in a signature are compared without case, so that much is no damage.
    const folded = (replies: readonly Buffer[]): string =>
      Buffer.concat(replies)
        .toString('latin1')
        .replace(/vec|hmac-sha256/gi, (name) => name.toLowerCase());
    return neverAccepts(
      fc
        .tuple(which, edits)
        .map(([index, changes]) => {
          const message = Buffer.from(intact[index]!);
          for (const [at, byte] of changes) message[at % message.length] = byte;
          return intact.with(index, message);
        })
        .filter((replies) => folded(replies) !== folded(intact)),
    );
  });

  test('is refused with a compression pointer to anywhere', () =>
    neverAccepts(
      fc.tuple(which, fc.nat(400), fc.nat(200)).map(([index, at, target]) => {
        const message = Buffer.from(intact[index]!);
        message.writeUInt16BE(0xc000 | target, 12 + (at % (message.length - 13)));
        return intact.with(index, message);
      }),
    ));

  test('is refused when bytes are added, or a message is lost', () =>
    neverAccepts(
      fc.oneof(
        which.map((index) => intact.toSpliced(index, 1)),
        fc
          .tuple(which, fc.uint8Array({ minLength: 1 }))
          .map(([index, more]) => intact.with(index, Buffer.concat([intact[index]!, more]))),
      ),
    ));
});

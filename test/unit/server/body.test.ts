import { PassThrough } from 'node:stream';
import { BodyReader, MAX_BODY_BYTES, MIB } from '../../../src/server/body.js';

/** A request that the test writes to. `result` resolves with the body or the refusal. */
function receive(reader, declared) {
  const request = Object.assign(new PassThrough(), { headers: { 'content-length': declared } });
  const result = new Promise((resolve) =>
    reader.read(request, (error, body) => resolve(error ?? body)),
  );
  return { request, result };
}
const stringOf = (bytes) => `"${'a'.repeat(bytes - 2)}"`;
const flushed = () => new Promise(setImmediate);

test('a character that is split between two chunks survives', async () => {
  const { request, result } = receive(new BodyReader(MIB), 4);
  const bytes = Buffer.from('"é"');
  request.write(bytes.subarray(0, 2));
  request.end(bytes.subarray(2));
  expect(await result).toMatchObject({ json: 'é', unreservedBytes: 4 });
});

test.each([
  ['is not JSON', '{"password": hunter2', 400, 'The body is not valid JSON.'],
  [
    'has too many values',
    `[${'0,'.repeat(500_000)}0]`,
    413,
    expect.stringContaining('JSON values'),
  ],
])('a body that %s is refused, and is not quoted', async (_case, text, statusCode, message) => {
  const reader = new BodyReader(MIB);
  const { request, result } = receive(reader, text.length);
  request.end(text);
  expect(await result).toMatchObject({ statusCode, message });
  expect(reader.bytesInFlight).toBe(0);
});

test('a body that says it is too large is refused unread', async () => {
  const { result } = receive(new BodyReader(MIB), MAX_BODY_BYTES + 1);
  expect(await result).toMatchObject({ statusCode: 413 });
});

test('a client that goes away frees what it held', async () => {
  const reader = new BodyReader(MIB);
  const { request, result } = receive(reader, 100);
  request.write('{"a"');
  await flushed();
  expect(reader.bytesInFlight).toBe(4);
  request.destroy(new Error('reset'));
  expect(await result).toMatchObject({ statusCode: 400 });
  expect(reader.bytesInFlight).toBe(0);
});

test('one large body is always read, and a second is refused until the first is released', async () => {
  const reader = new BodyReader(MIB);
  const send = () => {
    const { request, result } = receive(reader, 2 * MIB);
    request.end(stringOf(2 * MIB));
    return result;
  };
  const first = await send();
  expect(await send()).toMatchObject({ statusCode: 503 });
  first.release();
  expect(await send()).toHaveProperty('json');
});

test('ordinary bodies wait behind those of their own size, and the oldest never does', async () => {
  const reader = new BodyReader(MIB);
  const text = stringOf(MIB);
  const all = [0, 1, 2].map(() => receive(reader, MIB));
  for (const { request } of all) request.write(text.slice(0, -1));
  await flushed();
  expect(all.map(({ request }) => request.isPaused())).toEqual([false, false, true]);
  for (const { request } of all) request.end('"');
  for (const { result } of all) expect(await result).toHaveProperty('json');
});

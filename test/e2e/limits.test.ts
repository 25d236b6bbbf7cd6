import { readFileSync } from 'node:fs';
import https from 'node:https';
import { connect as connectPlain } from 'node:net';
import { connect } from 'node:tls';
import { parse } from 'yaml';
import { parseQuantity, toUnits } from '../../src/kube/quantity.js';
import { startBerth } from '../support/berth.js';
import { CHART } from '../support/chart.js';
import { namespace, pod, review, slice } from '../support/objects.js';
import { describeWith } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const MIB = 1024 * 1024;
/** What the scale benchmark's 400 MB allows on top of an idle process. */
const MAX_CACHE_BYTES = 300e6;
const state = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
const WEB = review(pod('shop', 'web'));
const headersFor = (length) =>
  `POST /mutate HTTP/1.1\r\nHost: berth\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n\r\n`;

let berth;
const sockets = [];
afterEach(async () => {
  for (const socket of sockets.splice(0)) socket.destroy();
  await berth.kill();
});

function open(text, dial = connect) {
  const socket = dial({ host: berth.host, port: berth.port, ca: berth.ca }).on('error', () => {});
  socket.received = '';
  socket.on('data', (data) => (socket.received += data)).write(text);
  sockets.push(socket);
  return socket;
}

test('slow clients are cut off at every stage, hold only what they sent, and delay nobody', async () => {
  berth = await startBerth({ state, config: { limits: { requestSeconds: 3 } } });
  const slow = [
    open('', connectPlain),
    open(''),
    open('POST /mutate HTTP/1.1\r\n'),
    open(`${headersFor(32 * MIB)}{"a":`),
  ];
  await eventually(async () => expect(await berth.metric('berth_request_bytes_in_flight')).toBe(5));
  expect((await berth.review(WEB)).patch).not.toEqual([]);
  await until('all are closed', () => slow.every((socket) => socket.closed));
  expect(await berth.metric('berth_request_bytes_in_flight')).toBe(0);
});

test('connections beyond the limit are dropped', async () => {
  berth = await startBerth({ state, config: { limits: { maxConnections: 2 } } });
  const held = [open(''), open('')];
  await until('both are open', () => held.every((socket) => socket.authorized));
  await expect(berth.review(WEB)).rejects.toThrow(/socket disconnected|ECONNRESET/);
  held[0].destroy();
  await eventually(() => berth.review(WEB));
});

test('with the allowance for large bodies used up, another is refused unread, and ordinary ones pass', async () => {
  berth = await startBerth({ state, config: { limits: { requestSeconds: 30 } } });
  open(headersFor(32 * MIB) + ' '.repeat(31 * MIB));
  await until(
    'the first is held',
    async () => (await berth.metric('berth_request_bytes_in_flight')) === 31 * MIB,
  );
  const second = open(headersFor(2 * MIB));
  await until('the second is answered', () => second.received.includes('in flight'));
  expect(second.received).toMatch(/^HTTP\/1.1 503/);
  expect((await berth.review(WEB)).patch).not.toEqual([]);
});

describeWith('peak memory', ['linux'], () => {
  test("a flood of largest-size bodies leaves room under the chart's limit for the largest cluster's caches", async () => {
    berth = await startBerth({ state, config: { limits: { requestSeconds: 30 } } });
    const largest = Buffer.from(
      JSON.stringify(
        review(
          pod('shop', 'web', { metadata: { annotations: { a: 'x'.repeat(32 * MIB - 1000) } } }),
        ),
      ),
    );
    const agent = new https.Agent({ keepAlive: true });
    const flood = async () => {
      const statuses = [];
      for (let round = 0; round < 3; round++) {
        statuses.push((await berth.post('/mutate', largest, { agent })).status);
        expect((await berth.review(WEB)).patch).not.toEqual([]);
      }
      return statuses;
    };
    const statuses = (await Promise.all(Array.from({ length: 8 }, flood))).flat();
    agent.destroy();
    expect(new Set(statuses)).toEqual(new Set([200, 503]));

    const peak =
      Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${berth.pid}/status`, 'utf8'))[1]) * 1024;
    const limit = toUnits(
      parseQuantity(parse(readFileSync(`${CHART}/values.yaml`, 'utf8')).resources.limits.memory),
    );
    expect(peak + MAX_CACHE_BYTES).toBeLessThan(limit);
  });
});

import { Snapshot } from '../../../src/cluster/snapshot.js';
import { assemble } from '../../../src/config/assembly.js';
import { parseConfig } from '../../../src/config/load.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { UnavailableError } from '../../../src/runtime/errors.js';
import { silentLog } from '../../../src/runtime/log.js';
import { Metrics } from '../../../src/runtime/metrics.js';
import { WebhookServer } from '../../../src/server/webhook-server.js';
import { issueCertificate } from '../../support/certificates.js';
import { send } from '../../support/http.js';
import { namespace, pod, review, slice } from '../../support/objects.js';

const STATE = new Snapshot([
  namespace('shop', { 'kubeslice.io/slice': 'red' }),
  slice('red', ['shop']),
]);
const SECRET_PATH = '/mutate/slice/secret';
let certificate, server;

beforeAll(async () => {
  certificate = await issueCertificate();
});
afterEach(() => server.close());

async function start(options = {}) {
  const config = parseConfig({ name: 'config', text: '{}' });
  const [metrics, offered] = [new Metrics(), []];
  server = new WebhookServer({
    engine: assemble(config, systemClock).engine,
    cluster: STATE,
    events: { offer: (_request, verdict) => offered.push(verdict.reason.code) },
    routes: [{ path: '/mutate' }, { path: '/mutate/slice', feature: 'slice' }],
    limits: config.limits,
    clock: systemClock,
    log: silentLog,
    metrics,
    ...options,
  });
  server.useCertificate({ cert: certificate.cert, key: certificate.key });
  const port = await server.listen({ host: '127.0.0.1', port: 0 });
  const post = (path, body = review(pod('shop', 'web')), overrides = {}) =>
    send(`https://127.0.0.1:${port}${path}`, {
      method: 'POST',
      ca: certificate.ca,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
      ...overrides,
    });
  return { post, metrics, offered };
}

test('a review is answered with its uid and a patch, and is counted', async () => {
  const { post, metrics } = await start();
  const { response } = JSON.parse((await post('/mutate/slice?timeout=10s')).text);
  expect(response).toEqual({
    uid: 'review-1',
    allowed: true,
    patchType: 'JSONPatch',
    patch: expect.any(String),
    auditAnnotations: { 'slice-patched': 'injected' },
  });
  expect(await metrics.render()).toContain(
    'berth_admission_decisions_total{feature="slice",result="patched",reason="injected"} 1',
  );
});

test('a dry run leaves no Event', async () => {
  const { post, offered } = await start();
  await post('/mutate/slice', review(pod('shop', 'web'), { dryRun: true }));
  expect(offered).toEqual([]);
  await post('/mutate/slice');
  expect(offered).toEqual(['injected']);
});

test.each([
  ['a fact that cannot be learned', new UnavailableError('away'), 503],
  ['a bug', new TypeError('oops'), 500],
])('%s is an HTTP error, and never a denial', async (_case, error, status) => {
  const fail = () => Promise.reject(error);
  const { post } = await start({ cluster: { reader: () => ({ get: fail, list: fail }) } });
  expect(await post('/mutate/slice')).toMatchObject({
    status,
    text: `Berth could not decide: ${error.message}.\n`,
  });
});

test.each([
  ['?timeout=10s', 9000],
  ['?timeout=1s', 500],
  ['?timeout=900s', 29_000],
  ['?timeout=soon', 9000],
])('with %s, lookups get %i ms', async (query, timeoutMs) => {
  const asked = [];
  const { post } = await start({ cluster: { reader: (options) => (asked.push(options), STATE) } });
  await post(`/mutate/slice${query}`);
  expect(asked).toEqual([{ namespace: 'shop', timeoutMs }]);
});

test.each([
  ['another route', '/other', undefined, {}, 404],
  ['another method', '/mutate', undefined, { method: 'PUT' }, 405],
  ['another content type', '/mutate', undefined, { headers: { 'content-type': 'text/xml' } }, 415],
  ['a body that is no review', '/mutate', { kind: 'Pod' }, {}, 400],
])('%s is refused', async (_case, path, body, overrides, status) => {
  const { post } = await start();
  expect((await post(path, body, overrides)).status).toBe(status);
});

describe('with a registration', () => {
  test('a path that it has just been given is answered, and no other', async () => {
    const known = new Set();
    const paths = { has: (path) => known.has(path), read: async () => known.add(SECRET_PATH) };
    const { post, metrics, offered } = await start({ paths });
    for (const path of ['/', '/mutate', '/mutate/slice', '/mutate/slice/guess'])
      expect((await post(path)).status).toBe(403);
    expect(offered).toEqual([]);
    expect((await post(`${SECRET_PATH}?timeout=5s`)).status).toBe(200);
    expect(await metrics.render()).not.toMatch(/secret|guess/);
  });

  test('while it cannot be read, a stranger is told nothing of why', async () => {
    const read = () => Promise.reject(new Error('10.0.0.1 is away'));
    const { post } = await start({ paths: { has: () => false, read } });
    expect(await post(SECRET_PATH)).toMatchObject({
      status: 503,
      text: 'Berth cannot read its registration.\n',
    });
  });
});

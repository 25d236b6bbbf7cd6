import { mkdirSync, readFileSync, renameSync, statSync, symlinkSync } from 'node:fs';
import https from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { runBerth, startBerth } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { send } from '../support/http.js';
import { namespace, pod, review, slice, sliceKeys, workload } from '../support/objects.js';
import { Scratch } from '../support/scratch.js';
import { eventually, until } from '../support/wait.js';

const STATE = [
  namespace('shop', { 'kubeslice.io/slice': 'red' }),
  namespace('lab', { 'kubeslice.io/slice': 'red' }),
  slice('red', ['shop']),
];
const MIB = 1024 * 1024;
const WEB = review(pod('shop', 'web'));

const scratch = new Scratch();
const started = [];
async function start(options) {
  started.push(await startBerth({ state: STATE, ...options }));
  return started.at(-1);
}
afterAll(async () => {
  await Promise.all(started.map((berth) => berth.kill()));
  scratch.remove();
});

describe('berth serve on a snapshot', () => {
  let berth;
  beforeAll(async () => (berth = await start()));
  const logLineFor = (uid) =>
    until('the review is logged', () => berth.logs().find((line) => line.uid === uid));

  test.each(['/mutate', '/mutate/slice', '/mutate-webhook', '/mutate/slice?timeout=10s'])(
    '%s injects a Deployment over TLS',
    async (route) => {
      const response = await berth.review(
        review(workload('Deployment', 'shop', 'web'), { uid: 'abc' }),
        route,
      );
      expect(response).toMatchObject({ uid: 'abc', allowed: true, patchType: 'JSONPatch' });
      expect(response.object.spec.template.metadata).toMatchObject(sliceKeys('red'));
    },
  );

  test('with nothing to change, there is neither a patch nor a patch type', async () => {
    const { text, headers } = await berth.post(
      '/mutate/slice',
      JSON.stringify(review((await berth.review(WEB)).object)),
    );
    expect(headers['content-type']).toMatch(/^application\/json/);
    expect(JSON.parse(text)).toEqual({
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: {
        uid: 'review-1',
        allowed: true,
        auditAnnotations: { 'slice-skipped': 'already-injected' },
      },
    });
  });

  test("a skip's reason is in the warning, the audit annotations, the log and a metric", async () => {
    const response = await berth.review(
      review(pod('lab', 'web'), { uid: 'skipped' }),
      '/mutate/slice',
    );
    expect(response.warnings).toEqual([expect.stringContaining('(namespace-not-listed)')]);
    expect(response.auditAnnotations).toEqual({ 'slice-skipped': 'namespace-not-listed' });
    expect(await logLineFor('skipped')).toMatchObject({
      namespace: 'lab',
      object: 'web',
      slice: 'skipped:namespace-not-listed',
    });
    expect(
      await berth.metric('berth_admission_decisions_total', { reason: 'namespace-not-listed' }),
    ).toBe(1);
  });

  test('a pod with no name yet gets the same patch, and is logged by its prefix', async () => {
    const unnamed = { ...pod('shop', 'web'), metadata: { generateName: 'web-7d9-' } };
    const response = await berth.review(review(unnamed, { uid: 'unnamed', namespace: 'shop' }));
    expect(response.patch).toEqual((await berth.review(WEB)).patch);
    expect((await logLineFor('unnamed')).object).toBe('web-7d9-*');
  });

  test('a dry run gets the same patch', async () => {
    expect((await berth.review(review(pod('shop', 'web'), { dryRun: true }))).patch).toEqual(
      (await berth.review(WEB)).patch,
    );
  });

  test('the route of a feature that is off allows the write, and says so', async () => {
    const off = await start({ config: { slice: { enabled: false } } });
    expect(await off.review(WEB, '/mutate/slice')).toMatchObject({
      allowed: true,
      patch: [],
      auditAnnotations: { 'slice-skipped': 'feature-disabled' },
    });
  });

  test('audit mode reports the patch and sends none', async () => {
    const auditor = await start({ config: { slice: { mode: 'audit' } } });
    const response = await auditor.review(WEB, '/mutate/slice');
    expect(response.patchType).toBeUndefined();
    expect(response.auditAnnotations['slice-audited']).toBe('injected');
    expect(JSON.parse(response.auditAnnotations['slice-patch'])).toEqual(
      (await berth.review(WEB)).patch,
    );
  });

  test('logs hold no part of an object or of a bad body', async () => {
    const env = [{ name: 'PASSWORD', value: 'hunter2' }];
    await berth.post('/mutate', '{"password": hunter2}');
    await berth.review(
      review(
        pod('shop', 'web', {
          metadata: { annotations: { note: 'hunter2' } },
          spec: { containers: [{ env }] },
        }),
        { uid: 'secret' },
      ),
    );
    await logLineFor('secret');
    expect(berth.stdout + berth.stderr).not.toContain('hunter2');
  });

  test('probes answer, and every metric starts with berth_', async () => {
    expect((await berth.probe('/healthz')).status).toBe(200);
    const samples = (await berth.probe('/metrics')).text
      .split('\n')
      .filter((line) => /^\w/.test(line));
    expect(samples.length).toBeGreaterThan(20);
    expect(samples.filter((line) => !line.startsWith('berth_'))).toEqual([]);
  });

  describe('given bad input', () => {
    const envelope = (request) => JSON.stringify({ ...WEB, request });
    afterEach(async () => {
      expect((await berth.review(WEB)).patch).not.toEqual([]);
      expect(await berth.metric('berth_request_bytes_in_flight')).toBe(0);
    });

    test.each([
      ['malformed JSON', '{"kind":', 400, 'The body is not valid JSON.'],
      ['an empty body', '', 400, 'The body is not valid JSON.'],
      ['null', 'null', 400, 'The body must be an AdmissionReview object.'],
      [
        'another version',
        JSON.stringify({ ...WEB, apiVersion: 'admission.k8s.io/v1beta1' }),
        400,
        'The body must have kind AdmissionReview and apiVersion admission.k8s.io/v1.',
      ],
      ['no request', envelope(undefined), 400, 'The AdmissionReview has no request.'],
      [
        'no uid',
        envelope({ ...WEB.request, uid: 7 }),
        400,
        'The AdmissionReview has no request.uid.',
      ],
      [
        'millions of values',
        `[${'{},'.repeat(3 * MIB)}{}]`,
        413,
        'The body holds more than 500000 JSON values.',
      ],
      ['more than 32 MiB', ' '.repeat(32 * MIB + 1), 413, 'The body is larger than 32 MiB.'],
    ])('%s gets one sentence', async (_case, body, status, sentence) => {
      const agent = new https.Agent({ keepAlive: true });
      expect(await berth.post('/mutate', body, { agent })).toMatchObject({
        status,
        text: `${sentence}\n`,
      });
      agent.destroy();
    });

    test.each([
      ['text/plain', 415],
      ['application/yaml', 415],
      ['nonsense', 415],
      ['application/json; charset=utf-8', 200],
    ])('content type %s gives %d', async (type, status) => {
      expect(
        (await berth.post('/mutate', JSON.stringify(WEB), { headers: { 'content-type': type } }))
          .status,
      ).toBe(status);
    });

    test('an endless body is refused at the limit', async () => {
      const headers = { 'content-type': 'application/json', connection: 'keep-alive' };
      const request = https.request({
        host: berth.host,
        port: berth.port,
        path: '/mutate',
        method: 'POST',
        ca: berth.ca,
        headers,
        agent: false,
      });
      const response = new Promise((resolve) =>
        request.on('response', resolve).on('error', () => {}),
      );
      for (let sent = 0; sent < 34; sent++) request.write(Buffer.alloc(MIB, ' '));
      expect((await response).statusCode).toBe(413);
      request.destroy();
    });

    test('a wrong method or route is named', async () => {
      const get = (path) => send(`https://${berth.host}:${berth.port}${path}`, { ca: berth.ca });
      expect(await get('/mutate')).toMatchObject({ status: 405, headers: { allow: 'POST' } });
      expect((await berth.post('/mutate', JSON.stringify(WEB), { method: 'PUT' })).status).toBe(
        405,
      );
      expect(await berth.post('/nope', JSON.stringify(WEB))).toMatchObject({
        status: 404,
        text: expect.stringContaining('/mutate/slice'),
      });
    });

    test('a review of 25 MB is answered', async () => {
      const big = pod('shop', 'web', {
        metadata: { annotations: { markup: '<'.repeat(4 * MIB) } },
      });
      const { status, text } = await berth.post(
        '/mutate/slice',
        JSON.stringify(review(big)).replaceAll('<', '\\u003c'),
      );
      expect([status, JSON.parse(text).response.patchType]).toEqual([200, 'JSONPatch']);
    });

    test('100,000 levels of nesting in both templates of an UPDATE are compared', async () => {
      const object = workload('Deployment', 'shop', 'web', {
        spec: { template: { deep: 'DEEP' } },
      });
      const body = JSON.stringify(review(object, { oldObject: object })).replaceAll(
        '"DEEP"',
        '['.repeat(100_000) + ']'.repeat(100_000),
      );
      const { response } = JSON.parse((await berth.post('/mutate', body)).text);
      expect(response.auditAnnotations['slice-skipped']).toBe('template-unchanged');
    });

    test('keys such as constructor and __proto__ are only keys', async () => {
      const labels =
        '{"constructor":"a","__proto__":{"kubeslice.io/exclude":"true"},"hasOwnProperty":"b"}';
      const body = JSON.stringify(
        review(pod('shop', 'web', { metadata: { labels: 'LABELS' } })),
      ).replace('"LABELS"', labels);
      const { response } = JSON.parse((await berth.post('/mutate', body)).text);
      expect(response.auditAnnotations['slice-patched']).toBe('injected');
      expect(
        (await berth.review(review(pod('constructor', 'web')))).auditAnnotations['slice-skipped'],
      ).toBe('namespace-not-found');
    });
  });
});

describe('certificates in --cert-dir', () => {
  /** Writes the files as the kubelet does: into a new folder, then one atomic swap of a symlink. */
  function mount(folder, version, { cert, key, ca }) {
    for (const [name, text] of Object.entries({ 'tls.crt': cert, 'tls.key': key, 'ca.crt': ca })) {
      scratch.write(join(folder, version, name), text);
      if (version === 'v1') symlinkSync(join('..data', name), join(scratch.path, folder, name));
    }
    symlinkSync(version, join(scratch.path, folder, '..data_tmp'));
    renameSync(join(scratch.path, folder, '..data_tmp'), join(scratch.path, folder, '..data'));
  }

  test('they are issued for localhost if absent, and kept on a restart', async () => {
    const certDir = join(scratch.path, 'issued');
    const first = await start({ certDir });
    expect(
      (await first.post('/mutate', JSON.stringify(WEB), { servername: 'localhost' })).status,
    ).toBe(200);
    expect(statSync(join(certDir, 'tls.key')).mode & 0o077).toBe(0);
    expect((await start({ certDir })).ca).toBe(first.ca);
  });

  test('a swapped pair is served with no restart, and a broken one is logged and ignored', async () => {
    const [first, second] = [
      await issueCertificate(),
      await issueCertificate({ lifetimeMs: 3_600_000 }),
    ];
    mount('mounted', 'v1', first);
    const berth = await start({ certDir: join(scratch.path, 'mounted') });
    const connectTrusting = ({ ca }) => berth.post('/mutate', JSON.stringify(WEB), { ca });

    mount('mounted', 'v2', second);
    const { certificate } = await eventually(() => connectTrusting(second));
    expect(await berth.metric('berth_certificate_expiry_timestamp_seconds')).toBe(
      Date.parse(certificate.validTo) / 1000,
    );

    const broken = {
      'does not belong': { ...first, key: second.key },
      'PEM routines': { ...first, cert: 'junk' },
      expired: await issueCertificate({ lifetimeMs: -1000 }),
    };
    for (const [cause, pair] of Object.entries(broken)) {
      mount('mounted', cause, pair);
      await until(`"${cause}" is logged`, () =>
        berth.logs().some((line) => line.level === 'error' && line.error.includes(cause)),
      );
      expect((await connectTrusting(second)).status).toBe(200);
    }
  });

  test('with a client CA, only a certificate that it signed, with a listed name, may call', async () => {
    const { generate } = await import('selfsigned');
    const [trusted, stranger] = [await issueCertificate(), await issueCertificate()];
    const clientCert = async ({ authority }, value) => {
      const options = {
        keyType: 'ec',
        algorithm: 'sha256',
        ca: authority,
        notBeforeDate: new Date(Date.now() - 60_000),
        extensions: [{ name: 'extKeyUsage', clientAuth: true }],
      };
      const { cert, private: key } = await generate([{ name: 'commonName', value }], options);
      return { cert, key };
    };
    const certs = {
      clientCaFile: scratch.write('client-ca.crt', trusted.ca),
      clientNames: ['kube-apiserver'],
    };
    const berth = await start({ config: { certs } });
    const call = (identity) => berth.post('/mutate', JSON.stringify(WEB), identity);
    expect((await call(await clientCert(trusted, 'kube-apiserver'))).status).toBe(200);
    for (const identity of [
      {},
      await clientCert(stranger, 'kube-apiserver'),
      await clientCert(trusted, 'someone'),
    ]) {
      await expect(call(identity)).rejects.toThrow(
        /alert|socket hang up|socket disconnected|ECONNRESET|EPIPE/,
      );
    }
    expect(await berth.metric('berth_admission_duration_seconds_count')).toBe(1);
  });
});

describe('shutting down', () => {
  test('it goes unready, keeps answering with Connection: close, finishes a request in flight and exits 0', async () => {
    const berth = await start({ config: { shutdownDelaySeconds: 300 } });
    const agent = new https.Agent({ keepAlive: true });
    const body = JSON.stringify(WEB);
    const neverUsed = connect({ host: berth.host, port: berth.port, ca: berth.ca })
      .on('error', () => {})
      .resume();
    expect((await berth.post('/mutate', body, { agent })).headers.connection).toBe('keep-alive');

    berth.signal('SIGTERM');
    await until('it is unready', async () => (await berth.probe('/readyz')).status === 503);
    expect(await berth.post('/mutate', body, { agent })).toMatchObject({
      status: 200,
      headers: { connection: 'close' },
    });

    const headers = { 'content-type': 'application/json', 'content-length': body.length };
    const request = https.request({
      host: berth.host,
      port: berth.port,
      path: '/mutate',
      method: 'POST',
      ca: berth.ca,
      headers,
      agent,
    });
    const response = new Promise((resolve, reject) =>
      request.on('response', resolve).on('error', reject),
    );
    request.write(body.slice(0, 10));
    await until('the request is in flight', () => berth.metric('berth_request_bytes_in_flight'));
    berth.signal('SIGTERM');
    await eventually(() => expect(berth.post('/mutate', body)).rejects.toThrow('ECONNREFUSED'));
    await until('the unused connection is closed', () => neverUsed.closed);
    request.end(body.slice(10));
    expect((await response).resume().statusCode).toBe(200);
    expect(await berth.exited).toBe(0);
    expect(berth.logs().at(-1).msg).toBe('stopped');
  });
});

describe('a start that cannot work', () => {
  const state = scratch.write('state.json', STATE[0]);
  const serve = (...args) =>
    runBerth([
      'serve',
      '--port=0',
      '--metrics-port=0',
      '--cert-dir',
      join(scratch.path, 'spare'),
      ...args,
    ]);
  mkdirSync(join(scratch.path, 'half'));
  scratch.write('half/tls.key', 'mine');

  test.each([
    ['an unknown flag', ['--prot=1'], /unknown option '--prot=1'/],
    ['a bad port', ['--port=http'], /A port is a whole number/],
    ['no cluster', [], /--kubeconfig FILE or --state PATH/],
    ['two clusters', ['--state', state, '--kubeconfig', state], /cannot be used with/],
    ['a missing kubeconfig', ['--kubeconfig=absent'], /absent: no such file/],
    ['a file that is no kubeconfig', ['--kubeconfig', state], /state.json: no current-context/],
    ['a missing state file', ['--state=absent.yaml'], /absent.yaml: no such file/],
    [
      'a broken state file',
      ['--state', scratch.write('broken.yaml', 'kind: Namespace\nmetadata:\n\tname: x\n')],
      /broken.yaml:3/,
    ],
    [
      'a misspelt key',
      ['--state', state, '--config', scratch.write('typo.yaml', 'slice:\n  mdoe: audit\n')],
      /typo.yaml:2.*"mode"/,
    ],
    [
      'half a key pair',
      ['--state', state, '--cert-dir', join(scratch.path, 'half')],
      /has tls.key but not/,
    ],
    ['controllers on a snapshot', ['--state', state, '--role=controllers'], /needs a cluster/],
  ])('%s exits 2 with the cause and no stack', async (_case, args, message) => {
    const { status, stderr } = await serve(...args);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(status).toBe(2);
    expect(readFileSync(join(scratch.path, 'half/tls.key'), 'utf8')).toBe('mine');
  });

  test.each(['--port', '--metrics-port'])('a busy %s exits 3', async (flag) => {
    const squatter = createServer();
    await new Promise((resolve) => squatter.listen(0, '127.0.0.1', resolve));
    const { port } = squatter.address();
    const result = await serve('--state', state, `${flag}=${port}`);
    squatter.close();
    expect(result).toMatchObject({
      status: 3,
      stderr: `berth: cannot listen on 127.0.0.1:${port}: the port is already in use\n`,
    });
  });
});

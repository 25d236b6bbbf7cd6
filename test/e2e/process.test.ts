import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { BerthProcess, MAIN, startBerth } from '../support/berth.js';
import { issueCertificate, issueIntermediate } from '../support/certificates.js';
import { namespace, pod, review, slice } from '../support/objects.js';
import { freePort, Scratch } from '../support/scratch.js';
import { describeWith } from '../support/tools.js';
import { eventually, inParallel, until } from '../support/wait.js';

const state = [namespace('shop', { 'kubeslice.io/slice': 'red' }), slice('red', ['shop'])];
const WEB = review(pod('shop', 'web'));
const scratch = new Scratch();
const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
});
afterAll(() => scratch.remove());

async function start(options) {
  const berth = await startBerth({ state, ...options });
  cleanups.push(() => berth.kill());
  return berth;
}

describeWith('the process', ['linux', 'unshare'], () => {
  const certs = join(scratch.path, 'certs');
  const serve = () => [
    'serve',
    '--state',
    scratch.write('state.json', { kind: 'List', items: state }),
    '--cert-dir',
    certs,
  ];

  /** With its log out of reach, the ports must be known beforehand. */
  async function startLoggingTo(stdout) {
    const [port, metricsPort] = [await freePort(), await freePort()];
    const args = [MAIN, ...serve(), `--port=${port}`, `--metrics-port=${metricsPort}`];
    const child = spawn(process.execPath, args, { stdio: ['ignore', stdout, 'inherit'] });
    cleanups.push(() => child.kill('SIGKILL'));
    const berth = Object.assign(Object.create(BerthProcess.prototype), {
      host: '127.0.0.1',
      port,
      metricsPort,
    });
    await eventually(async () => expect((await berth.probe('/readyz')).status).toBe(200));
    return Object.assign(berth, { child, ca: readFileSync(join(certs, 'ca.crt')) });
  }

  async function expectToServeAndStop(berth) {
    expect((await berth.review(WEB)).patch).not.toEqual([]);
    berth.child.kill('SIGTERM');
    expect(await once(berth.child, 'exit')).toEqual([0, null]);
  }

  test('with a full disk, log lines are dropped and counted', async () => {
    const berth = await startLoggingTo(openSync('/dev/full', 'w'));
    await berth.review(WEB);
    await until(
      'they are counted',
      async () => (await berth.metric('berth_log_lines_dropped_total')) >= 3,
    );
    await expectToServeAndStop(berth);
  });

  test('with nobody reading the log, or the reader gone, it serves and exits 0', async () => {
    const unread = await startLoggingTo('pipe');
    const wordy = {
      ...WEB,
      request: { ...WEB.request, uid: 'u'.repeat(256), operation: 'o'.repeat(256) },
    };
    // Several times what the pipe holds.
    await inParallel([...Array(1200).keys()], 8, () => unread.review(wordy));
    await expectToServeAndStop(unread);

    const orphan = await startLoggingTo('pipe');
    orphan.child.stdout.destroy();
    await orphan.review(WEB);
    await until('a line is lost', () => orphan.metric('berth_log_lines_dropped_total'));
    await expectToServeAndStop(orphan);
  });

  test('as PID 1, it exits on a SIGTERM that comes while it is still starting', async () => {
    const asInit = ['--map-root-user', '--pid', '--fork', '--kill-child', process.execPath, MAIN];
    const child = spawn('unshare', [...asInit, ...serve(), '--config=-']);
    cleanups.push(() => child.kill('SIGKILL'));
    // More than a pipe holds, so once it is written Berth is reading a configuration that never ends.
    await new Promise((resolve) => child.stdin.write('#\n'.repeat(1_000_000), resolve));
    const { pid } = child;
    process.kill(Number(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')), 'SIGTERM');
    expect(await once(child, 'exit')).toEqual([0, null]);
  });
});

test('a connection that has carried no request outlives the request timeout, with no 408', async () => {
  const berth = await start({ config: { limits: { requestSeconds: 1 } } });
  const open = async (text) => {
    const socket = connect({ host: berth.host, port: berth.port, ca: berth.ca }).on(
      'error',
      () => {},
    );
    cleanups.push(() => socket.destroy());
    socket.received = '';
    socket.on('data', (data) => (socket.received += data));
    await once(socket, 'secureConnect');
    socket.write(text);
    return socket;
  };
  const [unused, slow] = [await open(''), await open('POST /mutate')];
  await until('the younger one has timed out', () => slow.closed);
  unused.write('GET /mutate HTTP/1.1\r\nHost: berth\r\n\r\n');
  await until('it is answered', () => unused.received);
  expect([slow.received, unused.received]).toEqual([
    expect.stringContaining('408'),
    expect.stringMatching(/^HTTP\/1.1 405/),
  ]);
});

test('a client CA that is an intermediate is trusted by itself, and its root is not', async () => {
  const intermediate = await issueIntermediate();
  const berth = await start({
    config: { certs: { clientCaFile: scratch.write('clients.crt', intermediate.cert) } },
  });
  const ask = async (authority) => {
    const { cert, key } = await issueIntermediate(authority, { isCa: false });
    return (await berth.post('/mutate', JSON.stringify(WEB), { cert, key })).status;
  };
  expect(await ask(intermediate)).toBe(200);
  await expect(ask(intermediate.root)).rejects.toThrow(
    /alert|socket hang up|socket disconnected|ECONNRESET|EPIPE/,
  );
  await expect(ask((await issueCertificate()).authority)).rejects.toThrow(
    /alert|socket hang up|socket disconnected|ECONNRESET|EPIPE/,
  );
});

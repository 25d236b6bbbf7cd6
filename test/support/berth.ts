import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { send } from './http.js';
import { Child, run } from './processes.js';
import { ROOT, Scratch } from './scratch.js';
import { eventually, until } from './wait.js';

export const MAIN = join(ROOT, 'dist', 'main.js');

/** Runs the shipped command to its end. `options` may have `input`, `env` and `cwd`. */
export const runBerth = (args, options) => run(process.execPath, [MAIN, ...args], options);

/** Applies a patch with an implementation other than the one that made it. */
export const applyPatch = (object, patch) =>
  jsonPatch.applyPatch(JSON.parse(JSON.stringify(object)), JSON.parse(JSON.stringify(patch)), true)
    .newDocument;

/** A running `berth serve`. */
export class BerthProcess extends Child {
  /** Resolves once it is listening, and ready too unless `ready` is false. */
  async started({ ready = true } = {}) {
    const line = await until('Berth listens', () => {
      this.assertRunning();
      return this.logs().find(({ msg }) => msg === 'listening');
    });
    Object.assign(this, { host: line.host, port: line.port, metricsPort: line.metricsPort });
    if (ready) await this.ready();
    return this;
  }

  ready() {
    return eventually(
      async () => {
        this.assertRunning();
        const { status, text } = await this.probe('/readyz');
        if (status !== 200) throw new Error(`${text}${this.stdout.slice(-2000)}`);
      },
      { timeoutMs: 120_000 },
    );
  }

  /** The log lines so far, parsed. */
  logs() {
    return this.stdout
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{"level"'))
      .map((line) => JSON.parse(line));
  }

  probe(path) {
    return send(`http://${this.host}:${this.metricsPort}${path}`);
  }

  /** The sum of the series that have these labels; 0 if there are none. */
  async metric(name, labels = {}) {
    const wanted = Object.entries(labels).map(([key, value]) => `${key}="${value}"`);
    return (await this.probe('/metrics')).text
      .split('\n')
      .filter(
        (line) => line.split(/[{ ]/)[0] === name && wanted.every((label) => line.includes(label)),
      )
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  /** Posts text, on a fresh connection unless `options` has an agent. */
  post(route, body, options = {}) {
    const headers = { 'content-type': 'application/json', ...options.headers };
    return send(`https://${this.host}:${this.port}${route}`, {
      method: 'POST',
      ca: this.ca,
      body,
      ...options,
      headers,
    });
  }

  /** Sends an AdmissionReview. Resolves with its response, plus the decoded `patch` and the patched `object`. */
  async review(review, route = '/mutate') {
    const { status, text } = await this.post(route, JSON.stringify(review));
    if (status !== 200) throw Object.assign(new Error(`${status} ${text}`), { status });
    const { response } = JSON.parse(text);
    const patch = response.patch
      ? JSON.parse(Buffer.from(response.patch, 'base64').toString())
      : [];
    return { ...response, patch, object: applyPatch(review.request.object, patch) };
  }
}

/** Starts `berth serve` on free ports, over `state` (an array of objects) or a `kubeconfig`. The caller ends it. */
export async function startBerth({
  config = {},
  state,
  kubeconfig,
  certDir,
  args = [],
  env,
  ready,
  main = MAIN,
} = {}) {
  const scratch = new Scratch();
  const certs = certDir ?? join(scratch.path, 'certs');
  const cluster = state
    ? ['--state', scratch.write('state.json', { apiVersion: 'v1', kind: 'List', items: state })]
    : [];
  if (kubeconfig) cluster.push('--kubeconfig', kubeconfig);
  const configFile = scratch.write('config.json', { shutdownDelaySeconds: 0, ...config });
  const common = ['--config', configFile, '--cert-dir', certs, '--port=0', '--metrics-port=0'];
  const berth = new BerthProcess(
    process.execPath,
    [main, 'serve', ...common, ...cluster, ...args],
    { env },
  );
  void berth.exited.then(() => scratch.remove());
  try {
    await berth.started({ ready });
    if (berth.port) berth.ca = readFileSync(join(certs, 'ca.crt'), 'utf8');
    return berth;
  } catch (error) {
    await berth.kill();
    throw error;
  }
}

/** The log lines in which RBAC refused one of these processes something. */
export function refusalsOf(replicas) {
  return replicas
    .flatMap((berth) => berth.logs())
    .filter((line) => /is forbidden: User|denied request: Berth may/.test(JSON.stringify(line)));
}

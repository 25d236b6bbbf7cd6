import { spawn } from 'node:child_process';
import { basename } from 'node:path';

const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

/** A child process. It is only ever signalled by its own id. */
export class Child {
  stdout = '';
  stderr = '';
  /** The exit code or the signal's name, once it has ended. */
  status;

  constructor(command, args, { env = {}, cwd, input } = {}) {
    this.name = basename(command);
    // No test may fall back on the developer's own cluster.
    const isolated = { KUBECONFIG: '/nonexistent/kubeconfig', KUBERNETES_SERVICE_HOST: undefined };
    // Where this is set, Node parses a whole bundle of certificates before it runs any program.
    if (command === process.execPath) isolated.NODE_EXTRA_CA_CERTS = undefined;
    this.process = spawn(command, args, { cwd, env: { ...process.env, ...isolated, ...env } });
    this.pid = this.process.pid;
    for (const stream of ['stdout', 'stderr']) {
      this.process[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
        if (this[stream].length > 2 * MAX_OUTPUT_BYTES)
          this[stream] = this[stream].slice(-MAX_OUTPUT_BYTES);
      });
    }
    this.process.stdin.on('error', () => {}).end(input);
    this.process.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) =>
      this.process.on('close', (code, signal) => resolve((this.status = code ?? signal))),
    );
  }

  /** Ends an `eventually` at once, instead of letting it wait for a process that has died. */
  assertRunning() {
    if (this.status === undefined) return;
    const output = `${this.stdout.slice(-2000)}${this.stderr.slice(-2000)}`;
    throw Object.assign(new Error(`${this.name} ended with ${this.status}:\n${output}`), {
      fatal: true,
    });
  }

  signal(name) {
    this.process.kill(name);
  }

  /** SIGTERM. Resolves with the exit status. */
  stop() {
    this.signal('SIGTERM');
    return this.exited;
  }

  kill() {
    this.signal('SIGKILL');
    return this.exited;
  }
}

/** Runs a command to its end, and resolves with `{status, stdout, stderr}`. */
export async function run(command, args, { timeoutMs = 120_000, ...options } = {}) {
  const child = new Child(command, args, options);
  const timer = setTimeout(() => child.kill(), timeoutMs);
  const status = await child.exited;
  clearTimeout(timer);
  return { status, stdout: child.stdout, stderr: child.stderr };
}

/** Likewise, but throws unless it succeeds. */
export async function succeed(command, args, options) {
  const result = await run(command, args, options);
  if (result.status === 0) return result;
  throw new Error(
    `${basename(command)} ${args.join(' ')} ended with ${result.status}:\n${result.stderr}`,
  );
}

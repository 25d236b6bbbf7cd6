import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { JsonObject } from '../kube/json.js';
import { asString, asStrings, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { codeOf, messageOf } from '../runtime/errors.js';

/** A kubeconfig user's `exec`. */
export interface ExecShape {
  apiVersion: string;
  command: string;
  args: string[];
  env: { name: string; value: string }[];
  installHint: string;
  interactiveMode: string;
  provideClusterInfo: boolean;
}

export interface ExecCredential {
  readonly token: string | undefined;
  readonly cert: string | undefined;
  readonly key: string | undefined;
}

type Output = Unchecked<{
  status: Record<
    'token' | 'clientCertificateData' | 'clientKeyData' | 'expirationTimestamp',
    string
  >;
}>;

/** Runs a credential plugin as kubectl does: once, until its answer expires or is refused. */
export class ExecPlugin {
  readonly #exec: Unchecked<ExecShape>;
  readonly #cluster: JsonObject;
  #current: Promise<ExecCredential> | undefined;
  #expiresAt = 0;
  /** Requests that arrive meanwhile share that run. */
  #isRunning = false;

  /** `cluster` is what the plugin is told under `provideClusterInfo`. */
  constructor(exec: Unchecked<ExecShape>, cluster: JsonObject) {
    this.#exec = exec;
    this.#cluster = cluster;
  }

  credential(): Promise<ExecCredential> {
    if (this.#current && (this.#isRunning || Date.now() < this.#expiresAt)) return this.#current;
    this.#isRunning = true;
    return (this.#current = this.#run().finally(() => (this.#isRunning = false)));
  }

  forget(): void {
    this.#expiresAt = 0;
  }

  async #run(): Promise<ExecCredential> {
    const command = asString(this.#exec.command) ?? '';
    try {
      const { status } = (JSON.parse(await this.#spawn(command)) ?? {}) as Output;
      const [token, cert, key] = [
        status?.token,
        status?.clientCertificateData,
        status?.clientKeyData,
      ].map(asString);
      if (!token && !(cert && key))
        throw new Error('it gave neither a token nor a certificate and key');
      this.#expiresAt = Date.parse(asString(status?.expirationTimestamp) ?? '') || Infinity;
      return { token, cert, key };
    } catch (error) {
      throw new Error(`the exec plugin ${command} failed: ${this.#causeOf(error)}`);
    }
  }

  #causeOf(error: unknown): string {
    // The parser's own message quotes the output, which may hold a token.
    if (error instanceof SyntaxError) return 'its output is not JSON';
    if (codeOf(error) !== 'ENOENT') return messageOf(error);
    return `it was not found. ${asString(this.#exec.installHint) ?? ''}`.trim();
  }

  async #spawn(command: string): Promise<string> {
    const { apiVersion, args, env, interactiveMode, provideClusterInfo } = this.#exec;
    const interactive = interactiveMode !== 'Never' && process.stdin.isTTY === true;
    if (interactiveMode === 'Always' && !interactive) throw new Error('it needs a terminal');
    const spec = { interactive, cluster: provideClusterInfo === true ? this.#cluster : undefined };
    const variables = itemsOf(env).map(
      ({ name, value }) => [asString(name) ?? '', asString(value)] as const,
    );
    const child = spawn(command, asStrings(args), {
      // Standard error is the user's, because a login prompt goes there.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      env: {
        ...process.env,
        ...Object.fromEntries(variables),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]);
    if (child.exitCode !== 0)
      throw new Error(`it ended with ${child.exitCode ?? child.signalCode}`);
    return output;
  }
}

import { createSecureContext } from 'node:tls';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { expiryOf, readPair, type KeyPair } from './authority.js';
import { certMetrics } from './metrics.js';

/** The pair that new connections get. A broken or expired pair never replaces one that works. */
export class ServingCertificate {
  readonly #env: Environment;
  readonly #onChange: (pair: KeyPair) => void;
  #current: KeyPair | undefined;
  #problem: string | undefined;

  constructor(env: Environment, onChange: (pair: KeyPair) => void) {
    this.#env = env;
    this.#onChange = onChange;
  }

  get loaded(): boolean {
    return this.#current !== undefined;
  }

  /** Throws if the pair is unusable. */
  load(pair: KeyPair): void {
    const { clock, log, metrics } = this.#env;
    if (pair.cert === this.#current?.cert && pair.key === this.#current.key) return;
    const { validTo, serialNumber } = readPair(pair);
    createSecureContext(pair);
    const expiry = expiryOf(pair.cert);
    if (expiry <= clock.now()) throw new Error(`the certificate expired on ${validTo}`);
    this.#onChange(pair);
    this.#current = pair;
    metrics.gauge(certMetrics.expiry).set({ certificate: 'serving' }, expiry / 1000);
    metrics.counter(certMetrics.loads).inc({ result: 'loaded' });
    log.info(
      { serialNumber, expires: new Date(expiry).toISOString() },
      'serving a new certificate',
    );
  }

  /** Loads what `read` returns. A failure is logged, once for as long as it stays the same. */
  reload(read: () => KeyPair): void {
    try {
      this.load(read());
      this.#problem = undefined;
    } catch (error) {
      if (messageOf(error) === this.#problem) return;
      this.#problem = messageOf(error);
      this.#env.metrics.counter(certMetrics.loads).inc({ result: 'rejected' });
      this.#env.log.error(
        { error: this.#problem },
        'the new certificate is unusable; keeping the old one',
      );
    }
  }
}

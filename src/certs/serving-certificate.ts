import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import type { Environment } from '../runtime/environment.js';
import { messageOf } from '../runtime/errors.js';
import { expiryOf, outsideDates, readPair, type KeyPair } from './authority.js';
import { certMetrics } from './metrics.js';

/**
 * The pair that new connections get. One that is broken or outside its dates is never served, and
 * never replaces one that works.
 */
export class ServingCertificate {
  readonly #env: Environment;
  readonly #onChange: (pair: KeyPair | undefined) => void;
  #current: KeyPair | undefined;
  #problem: string | undefined;

  constructor(env: Environment, onChange: (pair: KeyPair | undefined) => void) {
    this.#env = env;
    this.#onChange = onChange;
  }

  /** What keeps this replica from serving, for `/readyz`. A pair whose time has run out is withdrawn here. */
  whyUnready(): string | undefined {
    const outdated = this.#current && outsideDates(this.#current.cert, this.#env.clock.now());
    if (outdated) {
      this.#current = undefined;
      this.#onChange(undefined);
      this.reject(outdated);
    }
    if (this.#current) return undefined;
    return this.#problem === undefined ? 'certificate' : `certificate (${this.#problem})`;
  }

  /** Serves the pair, if it is usable. */
  reload(pair: KeyPair): void {
    try {
      this.#load(pair);
      this.#problem = undefined;
    } catch (error) {
      this.reject(messageOf(error));
    }
  }

  /** Says why there is no new pair. It is logged once, for as long as it stays the same. */
  reject(problem: string): void {
    if (problem === this.#problem) return;
    this.#problem = problem;
    this.#env.metrics.counter(certMetrics.loads).inc({ result: 'rejected' });
    this.#env.log.error(
      { error: problem },
      this.#current
        ? 'the new certificate is unusable; keeping the old one'
        : 'there is no usable certificate',
    );
  }

  #load(pair: KeyPair): void {
    const { clock, log, metrics } = this.#env;
    const isServed = pair.cert === this.#current?.cert && pair.key === this.#current.key;
    if (isServed && this.whyUnready() === undefined) return;
    readPair(pair);
    createSecureContext(pair);
    const outdated = outsideDates(pair.cert, clock.now());
    if (outdated) throw new Error(outdated);
    this.#onChange(pair);
    this.#current = pair;
    const expiry = expiryOf(pair.cert);
    metrics.gauge(certMetrics.expiry).set({ certificate: 'serving' }, expiry / 1000);
    metrics.counter(certMetrics.loads).inc({ result: 'loaded' });
    const { serialNumber } = new X509Certificate(pair.cert);
    log.info(
      { serialNumber, expires: new Date(expiry).toISOString() },
      'serving a new certificate',
    );
  }
}

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep, type Clock } from '../runtime/clock.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { issueAuthority, issueLeaf, type KeyPair } from './authority.js';
import type { ServingCertificate } from './serving-certificate.js';

const DEVELOPMENT_LIFETIME_MS = 365 * 86_400_000;
/** Polled, because file events are lost when Kubernetes swaps a mounted Secret's symlink. */
const POLL_MS = 1000;

/** Issues `tls.crt`, `tls.key` and `ca.crt` for localhost if there is no pair. True if it did. */
export async function ensureCertDir(folder: string, clock: Clock): Promise<boolean> {
  const present = ['tls.crt', 'tls.key'].filter((name) => existsSync(join(folder, name)));
  if (present.length === 2) return false;
  if (present.length === 1) {
    throw new InputError(
      `${folder}: has ${present[0]} but not the other of tls.crt and tls.key; add it, or empty the folder`,
    );
  }
  const validity = { now: clock.now(), lifetimeMs: DEVELOPMENT_LIFETIME_MS };
  const authority = await issueAuthority(validity);
  const leaf = await issueLeaf(authority, ['localhost', '127.0.0.1', '::1'], validity);
  try {
    mkdirSync(folder, { recursive: true });
    // `wx`, so that a CA which the user put here is not overwritten.
    writeFileSync(join(folder, 'ca.crt'), authority.cert, { flag: 'wx' });
    writeFileSync(join(folder, 'tls.key'), leaf.key, { mode: 0o600 });
    writeFileSync(join(folder, 'tls.crt'), leaf.cert);
  } catch (error) {
    throw new InputError(`${folder}: cannot write certificates: ${messageOf(error)}`);
  }
  return true;
}

export async function loadCertDir(
  folder: string,
  serving: ServingCertificate,
  clock: Clock,
): Promise<void> {
  await ensureCertDir(folder, clock);
  try {
    serving.load(readCertDir(folder));
  } catch (error) {
    throw new InputError(`${folder}: cannot use tls.crt and tls.key: ${messageOf(error)}`);
  }
}

export async function followCertDir(
  folder: string,
  serving: ServingCertificate,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    serving.reload(() => readCertDir(folder));
    await sleep(clock, POLL_MS, signal);
  }
}

function readCertDir(folder: string): KeyPair {
  const read = (name: string): string => readFileSync(join(folder, name), 'utf8');
  return { cert: read('tls.crt'), key: read('tls.key') };
}

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { Clock } from '../runtime/clock.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { issueAuthority, issueLeaf, readPair, type KeyPair } from './authority.js';
import type { NameCheck } from './names.js';
import type { ServingCertificate } from './serving-certificate.js';

const DEVELOPMENT_LIFETIME_MS = 365 * 86_400_000;
/** Polled, because file events are lost when Kubernetes swaps a mounted Secret's symlink. */
export const POLL_MS = 1000;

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

/** Throws for a pair that can never become usable. One that is early or misnamed only keeps Berth unready. */
export async function prepareCertDir(folder: string, clock: Clock): Promise<void> {
  await ensureCertDir(folder, clock);
  try {
    const pair = readCertDir(folder);
    const { validTo } = readPair(pair);
    createSecureContext(pair);
    if (Date.parse(validTo) <= clock.now())
      throw new Error(`the certificate expired on ${validTo}`);
  } catch (error) {
    throw new InputError(`${folder}: cannot use tls.crt and tls.key: ${messageOf(error)}`);
  }
}

export async function loadCertDir(
  folder: string,
  serving: ServingCertificate,
  checkNames: NameCheck,
): Promise<void> {
  try {
    const pair = readCertDir(folder);
    const wrongName = await checkNames(pair.cert);
    if (wrongName) serving.reject(wrongName);
    else serving.reload(pair);
  } catch (error) {
    serving.reject(messageOf(error));
  }
}

function readCertDir(folder: string): KeyPair {
  const read = (name: string): string => readFileSync(join(folder, name), 'utf8');
  return { cert: read('tls.crt'), key: read('tls.key') };
}

import { X509Certificate } from 'node:crypto';
import type { JsonObject } from '../kube/json.js';
import type { Secret } from '../kube/objects.js';
import { asMap, entryOf } from '../kube/unchecked.js';
import { readPair, splitBundle, type KeyPair } from './authority.js';

/** Everything in the certificate Secret. `docs/operating/certificates.md` specifies the stored form. */
export interface Keyring {
  /** Signs the leaf. */
  readonly authority: KeyPair;
  readonly leaf: KeyPair;
  /** What API servers must trust: the authority, and during a rotation the next or the last one too. */
  readonly trusted: readonly string[];
  /** The authority that takes over once API servers have had time to learn of it. */
  readonly next?: KeyPair | undefined;
}

const FORMAT = '1';

/** The Secret was written by a later Berth. It is served, and never rewritten. */
export function hasNewerFormat(secret: Secret): boolean {
  return Number(field(secret, 'format')) > Number(FORMAT);
}

export function leafOf(secret: Secret): KeyPair | undefined {
  return pairIn(secret, 'tls');
}

/** Undefined when the Secret is empty or damaged. */
export function readKeyring(secret: Secret): Keyring | undefined {
  const authority = pairIn(secret, 'signer');
  const leaf = leafOf(secret);
  if (!authority || !leaf || !isSignedBy(leaf.cert, authority.cert)) return undefined;
  const next = pairIn(secret, 'next-signer');
  const trusted = distinct([
    ...splitBundle(field(secret, 'ca.crt')),
    authority.cert,
    ...(next ? [next.cert] : []),
  ]);
  return { authority, leaf, next, trusted };
}

/** The Secret's `data`, as a merge patch. */
export function keyringData({ authority, leaf, next, trusted }: Keyring): JsonObject {
  const fields = {
    format: FORMAT,
    'ca.crt': trusted.join(''),
    'tls.crt': leaf.cert,
    'tls.key': leaf.key,
    'signer.crt': authority.cert,
    'signer.key': authority.key,
    'next-signer.crt': next?.cert,
    'next-signer.key': next?.key,
  };
  return Object.fromEntries(
    Object.entries(fields).map(([key, text]) => [key, text === undefined ? null : btoa(text)]),
  );
}

export function isStoredIn(secret: Secret, keyring: Keyring): boolean {
  const stored = asMap(secret.data);
  return Object.entries(keyringData(keyring)).every(
    ([key, value]) => (stored[key] ?? null) === value,
  );
}

function isSignedBy(cert: string, authority: string): boolean {
  return new X509Certificate(cert).verify(new X509Certificate(authority).publicKey);
}

export function distinct(certs: readonly string[]): string[] {
  return [...new Set(certs.map((cert) => new X509Certificate(cert).toString()))];
}

function pairIn(secret: Secret, name: string): KeyPair | undefined {
  const pair = { cert: field(secret, `${name}.crt`), key: field(secret, `${name}.key`) };
  try {
    readPair(pair);
    return pair;
  } catch {
    return undefined;
  }
}

function field(secret: Secret, key: string): string {
  return Buffer.from(entryOf(secret.data, key) ?? '', 'base64').toString();
}

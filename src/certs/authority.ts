import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { generate } from 'selfsigned';

/** PEM text. `cert` may be followed by its chain. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Validity {
  readonly now: number;
  readonly lifetimeMs: number;
}

/** Certificates start in the past, so that an API server with a slow clock accepts them. */
export const BACKDATE_MS = 60 * 60_000;

export function issueAuthority(validity: Validity): Promise<KeyPair> {
  // No key identifiers are written, so only the name tells the two CAs of a rotation apart.
  return issue(`berth-ca-${validity.now.toString(36)}`, validity, {
    extensions: [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', keyCertSign: true, cRLSign: true, critical: true },
    ],
  });
}

/** `hosts` are DNS names or IP addresses. */
export function issueLeaf(
  authority: KeyPair,
  hosts: readonly string[],
  validity: Validity,
): Promise<KeyPair> {
  return issue('berth', validity, {
    ca: authority,
    extensions: [
      { name: 'basicConstraints', cA: false, critical: true },
      { name: 'keyUsage', digitalSignature: true, critical: true },
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: hosts.map((host) =>
          isIP(host) ? { type: 7, ip: host } : { type: 2, value: host },
        ),
      },
    ],
  });
}

async function issue(
  commonName: string,
  { now, lifetimeMs }: Validity,
  options: Parameters<typeof generate>[1],
): Promise<KeyPair> {
  const issued = await generate([{ name: 'commonName', value: commonName }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(now - BACKDATE_MS),
    notAfterDate: new Date(now + lifetimeMs),
    ...options,
  });
  return { cert: terminated(issued.cert), key: terminated(issued.private) };
}

function terminated(pem: string): string {
  return `${pem.replaceAll('\r', '').trimEnd()}\n`;
}

/** Throws if either half does not parse, or if they do not belong together. */
export function readPair({ cert, key }: KeyPair): X509Certificate {
  const certificate = new X509Certificate(cert);
  if (!certificate.checkPrivateKey(createPrivateKey(key)))
    throw new Error('the key does not belong to the certificate');
  return certificate;
}

export function expiryOf(cert: string): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

/** Why a client whose clock says `now` would refuse the certificate, if it would. */
export function outsideDates(cert: string, now: number): string | undefined {
  const { validFrom, validTo } = new X509Certificate(cert);
  if (Date.parse(validTo) <= now) return `the certificate expired on ${validTo}`;
  return now < Date.parse(validFrom)
    ? `the certificate is not valid until ${validFrom}`
    : undefined;
}

/** The certificates of a PEM bundle that parse. */
export function splitBundle(bundle: string): string[] {
  const blocks = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block).toString()];
    } catch {
      return [];
    }
  });
}

import { X509Certificate } from 'node:crypto';
import { splitBundle } from '../certs/authority.js';
import type { CertsSettings } from '../certs/settings.js';
import { readText } from '../files/text.js';
import { InputError } from '../runtime/errors.js';

/** Who may call the webhook. */
export interface ClientPolicy {
  /** PEM. Callers must show a certificate that it signed. */
  readonly ca: string;
  /** If any are given, the certificate's common name must be one of them. */
  readonly names: readonly string[];
}

export async function readClientPolicy({
  clientCaFile,
  clientNames,
}: CertsSettings): Promise<ClientPolicy | undefined> {
  if (clientCaFile === undefined) return undefined;
  const authorities = splitBundle((await readText(clientCaFile)).text);
  // With an empty `ca`, Node would trust the public CAs instead.
  if (authorities.length === 0) throw new InputError(`${clientCaFile}: holds no PEM certificate`);
  return { ca: authorities.map(asTrustAnchor).join(''), names: clientNames };
}

/** OpenSSL's trust settings, in DER: "trusted for client authentication". */
const TRUSTED_FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

/**
 * Makes an intermediate CA trusted by itself, as in Go. Node's TLS server does not pass on
 * `allowPartialTrustChain`, but it does take OpenSSL's TRUSTED CERTIFICATE form.
 */
function asTrustAnchor(pem: string): string {
  const base64 = Buffer.concat([new X509Certificate(pem).raw, TRUSTED_FOR_CLIENTS]).toString(
    'base64',
  );
  const lines = base64.replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}

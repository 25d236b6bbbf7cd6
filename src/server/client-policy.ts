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
  return { ca: authorities.join(''), names: clientNames };
}

import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { ApiClient } from '../cluster/api-client.js';
import type { WebhookConfiguration } from '../kube/objects.js';
import { webhookConfigurations } from '../kube/resources.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import type { CertsSettings } from './settings.js';

/** Resolves with what is wrong with a certificate's names, if anything. */
export type NameCheck = (cert: string) => Promise<string | undefined>;

/** The name by which the API server calls a Service. */
export function serviceHost(name: string, namespace: string): string {
  return `${name}.${namespace}.svc`;
}

/** As in Go, which ignores the common name. */
export function coversHost(certificate: X509Certificate, host: string): boolean {
  const bare = host.replace(/^\[|\]$/g, '');
  return Boolean(
    isIP(bare) ? certificate.checkIP(bare) : certificate.checkHost(bare, { subject: 'never' }),
  );
}

/** Without `certs.serviceName`, any name will do. */
export function nameCheck(
  { serviceName, webhookName }: CertsSettings,
  namespace: string,
  client: ApiClient | undefined,
): NameCheck {
  let accepted: string | undefined;
  return async (cert) => {
    if (serviceName === undefined || cert === accepted) return undefined;
    const certificate = new X509Certificate(cert);
    const covers = (host: string): boolean => coversHost(certificate, host);
    const host = serviceHost(serviceName, namespace);
    if (!covers(host) && !(await readUrlHosts(client, webhookName)).some(covers))
      return `it is for ${certificate.subjectAltName ?? 'no name'}, and not for ${host}`;
    accepted = cert;
    return undefined;
  };
}

/** The entries may have been changed to call Berth by URL, and then that is the name that counts. */
async function readUrlHosts(
  client: ApiClient | undefined,
  name: string | undefined,
): Promise<string[]> {
  if (client === undefined || name === undefined) return [];
  const configuration: WebhookConfiguration | undefined = await client
    .get(webhookConfigurations, { name }, { timeoutMs: 5000 })
    .catch(() => undefined);
  return itemsOf(configuration?.webhooks).flatMap(({ clientConfig }) => {
    const url = asString(clientConfig?.url);
    return url ? new URL(url).hostname : [];
  });
}

import { X509Certificate } from 'node:crypto';
import { expiryOf, outsideDates, splitBundle } from '../certs/authority.js';
import { coversHost, serviceHost } from '../certs/names.js';
import { formatKey } from '../kube/metadata.js';
import type { Secret, Webhook } from '../kube/objects.js';
import { secrets } from '../kube/resources.js';
import { asString, entryOf, itemsOf } from '../kube/unchecked.js';
import { templateOf } from '../kube/workloads.js';
import { entriesOf } from '../installation/find.js';
import { listDeployments } from './replicas.js';
import { CannotCheck, failed, ok, warning, type CheckContext, type Result } from './result.js';

const SEE_MANUAL = 'See docs/operating/certificates.md.';
const EXPIRY_WARNING_MS = 7 * 86_400_000;

/** Whether each entry trusts a CA that is in date. It needs no right to read the Secret. */
export function checkCaBundles({ registrations, clock }: CheckContext): Result {
  const entries = entriesOf(registrations());
  if (entries.length === 0) throw new CannotCheck('Berth is not registered');
  const untrusting = entries.find((entry) => authoritiesOf(entry, clock.now()).length === 0);
  return untrusting
    ? failed(
        `The caBundle of ${asString(untrusting.name)} holds no CA that is in date.`,
        `Whoever issues the certificate must write it. ${SEE_MANUAL}`,
      )
    : ok("Every entry's caBundle holds a CA that is in date.");
}

/** Judges the serving certificate as the API server would: its name, its dates and its chain. */
export async function checkCertificate(context: CheckContext): Promise<Result> {
  const bundles = checkCaBundles(context);
  if (bundles.status !== 'ok') return bundles;
  const [now, entries] = [context.clock.now(), entriesOf(context.registrations())];
  const key = {
    namespace: context.installed().release.namespace,
    name: await findSecretName(context),
  };
  const secret: Secret | undefined = await context.inventory.find(secrets, key);
  const chain = splitBundle(decode(entryOf(secret?.data, 'tls.crt')));
  const [leaf] = chain;
  const where = `Secret ${formatKey(key)}`;
  const replace = `Replace the certificate in ${where}, or empty it if Berth manages it. ${SEE_MANUAL}`;
  if (leaf === undefined) return failed(`${where} is missing, or holds no certificate.`, replace);
  const outdated = outsideDates(leaf, now);
  if (outdated) return failed(`In ${where}, ${outdated}.`, replace);
  const certificate = new X509Certificate(leaf);
  const host = entries.map(hostOf).find((each) => !coversHost(certificate, each));
  if (host)
    return failed(
      `The certificate has the wrong name: it is for ${certificate.subjectAltName}, and not for ${host}.`,
      replace,
    );
  const stranger = entries.find((entry) => !isTrusted(chain, authoritiesOf(entry, now)));
  if (stranger)
    return failed(
      `The caBundle of ${asString(stranger.name)} lacks the CA that signed the certificate.`,
      `Put that CA in caBundle. ${SEE_MANUAL}`,
    );
  const message = `It has the right name and CA, and is valid until ${certificate.validTo}.`;
  return expiryOf(leaf) - now < EXPIRY_WARNING_MS ? warning(message, replace) : ok(message);
}

async function findSecretName(context: CheckContext): Promise<string> {
  const { certs } = context.installed().config;
  const spec = templateOf((await listDeployments(context))[0])?.spec;
  const renamed = itemsOf(itemsOf(spec?.containers)[0]?.env).find(
    ({ name }) => name === 'BERTH_SECRET_NAME',
  );
  const mounted = itemsOf(spec?.volumes).find(({ name }) => name === 'certs')?.secret?.secretName;
  const name =
    certs.source === 'secret' ? (asString(renamed?.value) ?? certs.secretName) : asString(mounted);
  if (name === undefined)
    throw new CannotCheck('no Deployment says which Secret holds the certificate');
  return name;
}

function decode(base64: string | undefined): string {
  return Buffer.from(base64 ?? '', 'base64').toString();
}

function authoritiesOf({ clientConfig }: Webhook, now: number): X509Certificate[] {
  return splitBundle(decode(asString(clientConfig?.caBundle)))
    .filter((pem) => !outsideDates(pem, now))
    .map((pem) => new X509Certificate(pem));
}

function hostOf({ clientConfig }: Webhook): string {
  const { url, service } = clientConfig ?? {};
  if (typeof url === 'string') return new URL(url).hostname;
  return serviceHost(asString(service?.name) ?? '', asString(service?.namespace) ?? '');
}

/** `chain` is the leaf, followed by its intermediates. */
function isTrusted(
  [pem, ...rest]: readonly string[],
  authorities: readonly X509Certificate[],
): boolean {
  if (pem === undefined) return false;
  const certificate = new X509Certificate(pem);
  if (authorities.some((ca) => certificate.raw.equals(ca.raw) || certificate.verify(ca.publicKey)))
    return true;
  return (
    rest[0] !== undefined &&
    certificate.verify(new X509Certificate(rest[0]).publicKey) &&
    isTrusted(rest, authorities)
  );
}

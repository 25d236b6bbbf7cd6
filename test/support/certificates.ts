import { generate } from 'selfsigned';
import { issueAuthority, issueLeaf } from '../../src/certs/authority.js';

/** A CA and a leaf, as `{ca, cert, key, authority}`. Pass `authority` back in for another leaf of the same CA. */
export async function issueCertificate({
  hosts = ['127.0.0.1', 'localhost'],
  lifetimeMs = 86_400_000,
  authority,
} = {}) {
  authority ??= await issueAuthority({ now: Date.now(), lifetimeMs: 86_400_000 });
  return {
    authority,
    ca: authority.cert,
    ...(await issueLeaf(authority, hosts, { now: Date.now(), lifetimeMs })),
  };
}

/** A CA that another has signed, with that other as `root`. With `isCa: false`, a client's certificate. */
export async function issueIntermediate(root, { isCa = true } = {}) {
  root ??= (await issueCertificate()).authority;
  const issued = await generate([{ name: 'commonName', value: isCa ? 'intermediate' : 'client' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    ca: { cert: root.cert, key: root.key },
    extensions: [
      { name: 'basicConstraints', cA: isCa, critical: true },
      { name: 'keyUsage', keyCertSign: isCa, digitalSignature: true, critical: true },
    ],
  });
  return { cert: issued.cert, key: issued.private, root };
}

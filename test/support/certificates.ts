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

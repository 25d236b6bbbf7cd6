import { X509Certificate } from 'node:crypto';
import {
  hasNewerFormat,
  isStoredIn,
  keyringData,
  readKeyring,
} from '../../../src/certs/keyring.js';
import { dueStep, newKeyring, takeStep } from '../../../src/certs/rotation.js';

const DAY = 86_400_000;
const START = Date.UTC(2030, 0, 1);
const policy = {
  hosts: ['berth.berth.svc'],
  leafLifetimeMs: 9 * DAY,
  caLifetimeMs: 30 * DAY,
  propagationMs: 1000,
};
const at = (days, overrides) => ({
  now: START + days * DAY,
  settledForMs: 1000,
  rotationRequested: false,
  ...overrides,
});

function trusts(bundle, leaf, now) {
  const valid = (pem) => Date.parse(new X509Certificate(pem).validTo) > now;
  return (
    valid(leaf) &&
    bundle.some(
      (ca) => valid(ca) && new X509Certificate(leaf).verify(new X509Certificate(ca).publicKey),
    )
  );
}

test('over many lifetimes, an API server or a replica that is one step behind is never refused', async () => {
  let keyring = await newKeyring(policy, START, []);
  const steps = [];
  for (let day = 0; day < 70; day++) {
    const { now } = at(day);
    const step = dueStep(keyring, policy, at(day));
    const before = keyring;
    if (step)
      keyring = readKeyring({ data: keyringData(await takeStep(step, keyring, policy, now)) });
    if (step && step !== 'renew-leaf') steps.push(step);
    expect([
      trusts(before.trusted, keyring.leaf.cert, now),
      trusts(keyring.trusted, before.leaf.cert, now),
    ]).toEqual([true, true]);
  }
  expect(steps).toEqual(Array(3).fill(['publish-next-ca', 'switch-ca', 'retire-old-ca']).flat());
});

test('a rotation waits for the bundle to settle, and the leaf is still renewed meanwhile', async () => {
  const keyring = await takeStep(
    'publish-next-ca',
    await newKeyring(policy, START, []),
    policy,
    START,
  );
  expect(dueStep(keyring, policy, at(1, { settledForMs: 999 }))).toBeUndefined();
  expect(dueStep(keyring, policy, at(7, { settledForMs: 0 }))).toBe('renew-leaf');
  expect(dueStep(keyring, policy, at(1))).toBe('switch-ca');
});

test('an expired CA is replaced at once, and a renamed Service gets a new leaf', async () => {
  const keyring = await newKeyring(policy, START, []);
  expect(dueStep(keyring, policy, at(31, { settledForMs: 0 }))).toBe('replace');
  expect(dueStep(keyring, { ...policy, hosts: ['other.berth.svc'] }, at(0))).toBe('renew-leaf');
});

describe('the stored Secret', () => {
  let keyring, data;
  beforeAll(async () => {
    keyring = await takeStep('publish-next-ca', await newKeyring(policy, START, []), policy, START);
    const { authority, leaf, next } = keyring;
    const format1 = {
      format: '1',
      'ca.crt': authority.cert + next.cert,
      'tls.crt': leaf.cert,
      'tls.key': leaf.key,
      'signer.crt': authority.cert,
      'signer.key': authority.key,
      'next-signer.crt': next.cert,
      'next-signer.key': next.key,
    };
    data = Object.fromEntries(Object.entries(format1).map(([key, text]) => [key, btoa(text)]));
  });

  test('format 1 opens whole, and needs no rewrite', () => {
    expect(readKeyring({ data })).toEqual(keyring);
    expect(isStoredIn({ data }, keyring)).toBe(true);
  });

  test('a later format is recognised', () => {
    expect([hasNewerFormat({ data }), hasNewerFormat({ data: { format: btoa('2') } })]).toEqual([
      false,
      true,
    ]);
  });

  test.each(['tls.crt', 'tls.key', 'signer.crt', 'signer.key'])(
    'a damaged %s makes it unusable',
    (key) => {
      expect(readKeyring({ data: { ...data, [key]: btoa('junk') } })).toBeUndefined();
    },
  );
});

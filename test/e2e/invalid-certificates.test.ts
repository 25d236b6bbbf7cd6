import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { issueLeaf } from '../../src/certs/authority.js';
import { keyringData, readKeyring } from '../../src/certs/keyring.js';
import { newKeyring } from '../../src/certs/rotation.js';
import { startBerth } from '../support/berth.js';
import { issueCertificate } from '../support/certificates.js';
import { ControlPlane } from '../support/control-plane.js';
import { ref } from '../support/kube-api.js';
import { pod, sliceKeys } from '../support/objects.js';
import { Release, SECRET } from '../support/release.js';
import { ROOT, Scratch } from '../support/scratch.js';
import { describeLive } from '../support/tools.js';
import { eventually, until } from '../support/wait.js';

const DAY = 86_400_000;
const HOSTS = ['berth.berth.svc'];
const servedBy = async (berth) =>
  (await berth.post('/mutate', '{}', { rejectUnauthorized: false })).certificate.serialNumber;
const shiftedBy = (file) => ({
  NODE_OPTIONS: `--import=${join(ROOT, 'test/support/shifted-clock.js')}`,
  CLOCK_SHIFT_FILE: file,
});

/** The tests run in order: each starts from the state that the one before it leaves. */
describeLive('certificates, with the chart installed by Helm', ['linux', 'helm'], () => {
  let plane, api, release, berth;

  const expectInjection = () => {
    release.forwarder.cut();
    return eventually(async () =>
      expect((await api.create(pod('shop', 'web'), { dryRun: true })).metadata).toMatchObject(
        sliceKeys('red'),
      ),
    );
  };
  const storedSerial = async () =>
    new X509Certificate(atob((await api.get(SECRET)).data['tls.crt'])).serialNumber;
  const startUnready = (options) => release.startReplica({ ...options, ready: false });
  const expectUnready = (replica, reason) =>
    eventually(async () =>
      expect(await replica.probe('/readyz')).toMatchObject({
        status: 503,
        text: expect.stringContaining(reason),
      }),
    );

  beforeAll(async () => {
    plane = await ControlPlane.start();
    api = plane.api;
    await plane.addNamespace('shop', { 'kubeslice.io/slice': 'red' });
    release = await Release.install(plane, {
      config: {
        slice: { slices: [{ name: 'red', namespaces: ['shop'] }] },
        shutdownDelaySeconds: 0,
      },
    });
    berth = await release.startReplica();
    await expectInjection();
  });
  afterAll(() => plane?.stop());

  test.each([61, 4000, -2])(
    'a replica whose clock is off by %i days serves the same leaf, and issues none',
    async (days) => {
      const before = await api.get(SECRET);
      const shifted = await release.startReplica({
        env: shiftedBy(plane.scratch.write('shift', String(days * DAY))),
      });
      await until(
        'it has looked at the Secret twice',
        async () =>
          (await shifted.metric('berth_reconciles_total', { queue: 'certificates' })) >= 2,
      );
      expect(await servedBy(shifted)).toBe(await servedBy(berth));
      expect((await api.get(SECRET)).metadata.resourceVersion).toBe(
        before.metadata.resourceVersion,
      );
      expect(await release.stopReplica(shifted)).toBe(0);
    },
  );

  const leafOf = (keyring, hosts, now) =>
    issueLeaf(keyring.authority, hosts, { now, lifetimeMs: DAY });
  test.each([
    [
      'a leaf from the future',
      async (keyring) => ({
        ...keyring,
        leaf: await leafOf(keyring, HOSTS, Date.now() + 61 * DAY),
      }),
    ],
    [
      'a leaf for another name',
      async (keyring) => ({ ...keyring, leaf: await leafOf(keyring, ['other'], Date.now()) }),
    ],
    [
      'a CA from the future',
      () =>
        newKeyring(
          { hosts: HOSTS, leafLifetimeMs: DAY, caLifetimeMs: DAY },
          Date.now() + 4000 * DAY,
          [],
        ),
    ],
  ])('a Secret with %s heals, and that leaf is never served', async (_case, spoil) => {
    const spoilt = await spoil(readKeyring(await api.get(SECRET)));
    const { serialNumber } = new X509Certificate(spoilt.leaf.cert);
    await api.patch(SECRET, { data: keyringData(spoilt) });
    await until('it is replaced', async () => (await storedSerial()) !== serialNumber);
    await eventually(async () => expect(await servedBy(berth)).toBe(await storedSerial()));
    await expectInjection();
    expect(berth.stdout).not.toContain(serialNumber);
  });

  test('junk of a newer format is logged, and keeps a new replica unready with the reason', async () => {
    await api.patch(SECRET, { data: { format: btoa('9'), 'tls.crt': btoa('junk') } });
    const fresh = await startUnready();
    await expectUnready(fresh, 'newer format');
    await until('it is logged', () =>
      berth.logs().some(({ error }) => error?.includes('newer format')),
    );
    await release.stopReplica(fresh);
  });

  test('with an existing Secret for another Service, a new replica stays unready until that is put right', async () => {
    const wrong = await issueCertificate({ hosts: ['other.berth.svc'] });
    await api.create({
      ...ref('v1', 'Secret', 'own', 'berth'),
      stringData: { 'tls.crt': wrong.cert, 'tls.key': wrong.key },
    });
    await release.upgrade({ certs: { source: 'existingSecret', existingSecret: 'own' } });
    const fresh = await startUnready();
    await expectUnready(fresh, 'it is for DNS:other.berth.svc, and not for berth.berth.svc');
    await expect(servedBy(fresh)).rejects.toThrow(/handshake failure|ECONNREFUSED/);

    const right = await issueCertificate({ hosts: HOSTS });
    fresh.root.write('etc/berth/certs/tls.key', right.key);
    fresh.root.write('etc/berth/certs/tls.crt', right.cert);
    await fresh.ready();
  });
});

test('from --cert-dir, a pair is served only within its dates', async () => {
  const scratch = new Scratch();
  const { ca, authority } = await issueCertificate();
  const early = await issueLeaf(authority, ['localhost'], {
    now: Date.now() + 10 * DAY,
    lifetimeMs: DAY,
  });
  for (const [name, text] of Object.entries({
    'ca.crt': ca,
    'tls.crt': early.cert,
    'tls.key': early.key,
  }))
    scratch.write(name, text);
  const env = shiftedBy(scratch.write('shift', '0'));
  const berth = await startBerth({ state: [], certDir: scratch.path, env, ready: false });
  try {
    expect((await berth.probe('/readyz')).text).toContain('not valid until');
    await expect(servedBy(berth)).rejects.toThrow(/handshake failure|ECONNREFUSED/);
    scratch.write('shift', String(10 * DAY));
    await berth.ready();
    expect(await servedBy(berth)).toBe(new X509Certificate(early.cert).serialNumber);
    scratch.write('shift', String(12 * DAY));
    await eventually(async () =>
      expect((await berth.probe('/readyz')).text).toContain('expired on'),
    );
    await expect(servedBy(berth)).rejects.toThrow(/handshake failure|ECONNREFUSED/);
  } finally {
    await berth.kill();
    scratch.remove();
  }
});

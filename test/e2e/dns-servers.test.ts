import { randomBytes } from 'node:crypto';
import { createServer, type AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ReadAgainError, type Change, type Zone } from '../../src/features/dns/provider.js';
import { planName } from '../../src/features/dns/planner.js';
import { addressTarget } from '../../src/features/dns/records.js';
import { Rfc2136Provider } from '../../src/features/dns/rfc2136/provider.js';
import { dnsSchema } from '../../src/features/dns/settings.js';
import { systemClock } from '../../src/runtime/clock.js';
import { Metrics } from '../../src/runtime/metrics.js';
import { Bind } from '../support/bind.js';
import { DnsRelay } from '../support/dns-relay.js';
import { Knot } from '../support/knot.js';
import { PowerDns } from '../support/powerdns.js';
import { describeWith } from '../support/tools.js';
import { until } from '../support/wait.js';

const ZONE = 'example.test';

const expectLikelyCauses = (reading) =>
  expect(reading).rejects.toThrow(/likely causes are a wrong TSIG key.*clocks/);

for (const signed of [false, true]) {
  const kind = signed ? 'signed' : 'unsigned';
  describeWith(`the provider against BIND, ${kind}`, ['named'], () => suite(Bind, signed));
  describeWith(`the provider against Knot, ${kind}`, ['knotd'], () => suite(Knot, signed));
  describeWith(
    `the provider against PowerDNS, ${kind}`,
    ['pdns_server', 'pdnsutil', 'sqlite3'],
    () => suite(PowerDns, signed),
  );
}

function suite(Server, signed: boolean) {
  let server, relay: DnsRelay;
  const dump = async () =>
    (await server.dump()).filter((line) => !/ (RRSIG|NSEC|C?DNSKEY|CDS|TYPE65534) /.test(line));

  beforeAll(async () => {
    const records = [
      'child NS ns.elsewhere.test.',
      'odd TYPE65280 \\# 2 abcd',
      'odd SSHFP 1 9 abcd',
      'dotted\\.label TXT text',
      'theirs A 192.0.2.1',
      '_berth.theirs TXT "heritage=berth,version=1,owner=other,namespace=shop,types=A"',
      'future A 192.0.2.1',
      '_berth.future TXT "heritage=berth,version=2,owner=test,namespace=shop,types=A"',
      'Adopted AAAA 2001:DB8:0::1',
      'adopted MX 1 ns',
      '_berth.adopted TXT "heritage=berth,version=1,owner=test,namespace=shop,types=AAAA"',
    ];
    if (Server === PowerDns)
      records.push('alias ALIAS lb.elsewhere.test.', `lua LUA A "'192.0.2.9'"`);
    server = await Server.start({
      [ZONE]: { records, signed },
      'frozen.test': { update: false },
      'closed.test': { transfer: false },
      'narrow.test': { below: 'apps.narrow.test', signed },
    });
    if (signed)
      await until('the zone is signed', async () =>
        (await server.dump()).some((line) => line.includes(' RRSIG ')),
      );
    relay = await DnsRelay.start(server);
  });
  afterAll(async () => {
    relay?.close();
    await server?.stop();
  });

  function provider({ secret = server.secret, ...settings } = {}, context = {}): Rfc2136Provider {
    const { rfc2136 } = dnsSchema.parse({ rfc2136: server.config(relay.port).rfc2136 });
    const tsigSecretFile = server.scratch.write('secret', `${secret}\n`);
    return new Rfc2136Provider(
      { ...rfc2136, tsigSecretFile, ownerId: 'test', zones: new Set([ZONE]), ...settings },
      {
        clock: systemClock,
        metrics: new Metrics(),
        signal: new AbortController().signal,
        assertValid() {},
        ...context,
      },
    );
  }

  function change(zone: Zone, name: string, value?: string): Change {
    const type = addressTarget(value ?? '')?.type ?? 'CNAME';
    const after = { namespace: 'shop', sets: [{ type, ttl: 60, values: [value!] }] };
    return { name, before: zone.at(name).owned, after: value ? after : undefined };
  }

  /** Resolves with the rejections, by name. */
  async function apply(zone: Zone, ...changes: Change[]): Promise<object> {
    const rejections: Record<string, unknown> = {};
    for await (const [{ name }, rejection] of zone.apply(changes)) {
      if (rejection) rejections[name] = rejection;
    }
    return rejections;
  }

  test('tells its own records from all others, whatever their type', async () => {
    const zone = await provider().read(ZONE);
    expect([...zone.owned.keys()]).toEqual([`adopted.${ZONE}`]);
    expect(zone.at(`adopted.${ZONE}`)).toMatchObject({
      owned: { sets: [{ type: 'AAAA', ttl: 300, values: ['2001:db8::1'] }] },
      foreignTypes: ['MX'],
    });
    expect(zone.at(`odd.${ZONE}`).foreignTypes).toHaveLength(2);
    expect(zone.at(`dotted.label.${ZONE}`).foreignTypes).toEqual([]);
    expect(zone.at(`theirs.${ZONE}`).blockedBecause).toContain('owner other');
    expect(zone.at(`future.${ZONE}`).blockedBecause).toContain('something unknown');
    expect(zone.at(`a.child.${ZONE}`).blockedBecause).toContain('delegated');
  });

  test('creates, reads back and removes an apex, a wildcard and the longest of names', async () => {
    const longest = `${'abcdefghi.'.repeat(23)}abcdefghij.${ZONE}`;
    const names = [ZONE, `*.w.${ZONE}`, `${'x'.repeat(63)}.${ZONE}`, longest];
    const original = await dump();
    let zone = await provider().read(ZONE);
    expect(await apply(zone, ...names.map((name) => change(zone, name, '192.0.2.7')))).toEqual({});
    for (const name of names) {
      expect(await server.query(name.replace('*', 'any'))).toEqual(['A 192.0.2.7']);
    }
    const remembered = names.map((name) => zone.at(name));
    zone = await provider().read(ZONE);
    expect(names.map((name) => zone.at(name))).toEqual(remembered);
    expect(await apply(zone, ...names.map((name) => change(zone, name)))).toEqual({});
    expect(await dump()).toEqual(original);
  });

  test('splits many changes by size, and bisects its way round a name that fails', async () => {
    const zone = await provider().read(ZONE);
    const names = Array.from({ length: 1000 }, (_, index) => `n${index}.bulk.${ZONE}`);
    names[600] = 'outside.elsewhere.test';
    relay.updates = [];
    expect(await apply(zone, ...names.map((name) => change(zone, name, '192.0.2.8')))).toEqual({
      [names[600]]: { cause: expect.stringContaining('NOTZONE'), stale: false },
    });
    expect(relay.updates.filter((bytes) => bytes > 60_000).length).toBeGreaterThan(2);
    expect(relay.updates.length).toBeLessThan(30);
    expect((await dump()).filter((line) => line.includes('.bulk.'))).toHaveLength(2 * 999);
  });

  test('changes nothing that somebody else took after the zone was read', async () => {
    const zone = await provider().read(ZONE);
    const at = (label: string): string => `${label}.race.${ZONE}`;
    await apply(zone, ...['d', 'e'].map((label) => change(zone, at(label), '192.0.2.1')));
    await server.edit(
      `add ${at('a')} 60 A 192.0.2.99`,
      `add ${at('b')} 60 CNAME their.test.`,
      `add ${at('c')} 60 TXT theirs`,
      `delete _berth.${at('d')} TXT`,
      `add ${at('e')} 60 AAAA 2001:db8::99`,
    );
    const theirs = await dump();
    const wanted = { a: '192.0.2.2', b: '192.0.2.2', c: 'lb.test', d: undefined, e: '2001:db8::2' };
    const changes = Object.entries(wanted).map(([label, value]) => change(zone, at(label), value));
    expect(Object.values(await apply(zone, ...changes))).toEqual(
      Array(5).fill(expect.objectContaining({ stale: true })),
    );
    expect(await dump()).toEqual(theirs);
  });

  test('a name goes from A to CNAME and back, with one more reading at most', async () => {
    const name = `swap.${ZONE}`;
    for (const [value, expected] of [
      ['192.0.2.1', 'A'],
      ['lb.test', 'CNAME'],
      ['192.0.2.2', 'A'],
    ]) {
      let zone = await provider().read(ZONE);
      expect(zone.at(name).foreignTypes).toEqual([]);
      expect(await apply(zone, change(zone, name, value))).toEqual({});
      if (zone.mayDifferFromServer) zone = await provider().read(ZONE);
      if (zone.at(name).owned.sets.length === 0)
        expect(await apply(zone, change(zone, name, value))).toEqual({});
      expect(await server.query(name, expected)).toEqual([`${expected} ${value}`]);
    }
  });

  test('sends smaller batches after a time-out, and loses no name', async () => {
    // Time runs out when the test says so, and never because the machine is busy.
    let expire;
    let isFrozen = false;
    const after = (delay, action) => {
      expire = action;
      return systemClock.after(isFrozen ? 50 : delay, action);
    };
    const slow = provider({}, { clock: { ...systemClock, after } });
    const names = Array.from({ length: 40 }, (_, index) => `n${index}.slow.${ZONE}`);
    let zone = await slow.read(ZONE);
    relay.afterUpdate = () => new Promise(() => expire());
    await expect(
      apply(zone, ...names.map((name) => change(zone, name, '192.0.2.1'))),
    ).rejects.toThrow(ReadAgainError);
    relay.afterUpdate = () => {};
    relay.updates = [];
    server.process.signal('SIGSTOP');
    isFrozen = true;
    await expect(slow.read(ZONE).finally(() => server.process.signal('SIGCONT'))).rejects.toThrow(
      ReadAgainError,
    );
    isFrozen = false;
    zone = await slow.read(ZONE);
    expect(await apply(zone, ...names.map((name) => change(zone, name, '192.0.2.2')))).toEqual({});
    expect(relay.updates.length).toBeGreaterThanOrEqual(4);
    expect(await server.query(names[39])).toEqual(['A 192.0.2.2']);
  });

  if (Server === Knot) {
    test('a name that the key may not change fails alone', async () => {
      const zone = await provider().read('narrow.test');
      const names = ['a.apps', 'typo', 'b.apps'].map((label) => `${label}.narrow.test`);
      expect(await apply(zone, ...names.map((name) => change(zone, name, '192.0.2.1')))).toEqual({
        'typo.narrow.test': { cause: expect.stringContaining('may not change'), stale: false },
      });
      expect(await server.query(names[2])).toEqual(['A 192.0.2.1']);
    });
  }

  if (Server === PowerDns) {
    test.each(['alias', 'lua'])("somebody's %s record is not published over", async (label) => {
      const name = `${label}.${ZONE}`;
      const endpoint = {
        name,
        object: { namespace: 'shop' },
        targets: [addressTarget('192.0.2.1')],
      };
      const rules = { zones: new Set([ZONE]), maxValuesPerSet: 100, policy: 'sync' };
      expect(
        planName(name, [endpoint], (await provider().read(ZONE)).at(name), rules),
      ).toMatchObject({
        change: undefined,
        problems: [{ reason: { code: 'dns-foreign-record' } }],
      });
    });
  }

  test('blames the zone, without bisecting, when no update is allowed', async () => {
    const zone = await provider().read('frozen.test');
    const changes = [...'abcd'].map((label) => change(zone, `${label}.frozen.test`, '192.0.2.1'));
    relay.updates = [];
    await expect(apply(zone, ...changes)).rejects.toThrow(/REFUSED|NOTAUTH|BADKEY/);
    expect(relay.updates.length).toBeLessThanOrEqual(2);
  });

  test('probes tell what the key may do, and leave the serial alone', async () => {
    const serial = async () => (await server.answers('narrow.test', 'SOA'))[0].data.serial;
    const before = await serial();
    await provider().probeReading('narrow.test');
    await provider().probeWriting('narrow.test');
    // BIND signs a zone in the background.
    if (!signed) expect(await serial()).toBe(before);
    await provider().probeReading('frozen.test');
    const refused = /REFUSED|NOTAUTH|BADKEY|does not give the SOA/;
    await expect(provider().probeWriting('frozen.test')).rejects.toThrow(refused);
    for (const zone of ['closed.test', 'unknown.test'])
      await expect(provider().probeReading(zone)).rejects.toThrow(refused);
  });

  test('sends nothing once the leader is deposed', async () => {
    let deposed = false;
    const assertValid = (): void => {
      if (deposed) throw new Error('no longer the leader');
    };
    const zone = await provider({}, { assertValid }).read(ZONE);
    deposed = true;
    await expect(apply(zone, change(zone, `late.${ZONE}`, '192.0.2.1'))).rejects.toThrow('leader');
    expect(await server.query(`late.${ZONE}`)).toEqual([]);
  });

  test.each([
    [{ secret: randomBytes(32).toString('base64') }, 'another secret for TSIG key berth-key'],
    [{ tsigKeyName: 'other' }, 'knows no TSIG key other'],
    [{ tsigAlgorithm: 'hmac-sha512' }, 'with algorithm hmac-sha512'],
    [{ secret: 'key "k" { secret "c2VjcmV0"; };' }, 'in base64, and nothing else'],
    [{ secret: '' }, 'in base64, and nothing else'],
    [{ tsigSecretFile: '/nonexistent/secret' }, 'no such file'],
  ])('names a wrong key as such (%#)', async (settings, message) => {
    const reading = provider(settings).read(ZONE);
    if (Server === PowerDns && /TSIG|algorithm/.test(message)) return expectLikelyCauses(reading);
    await expect(reading).rejects.toMatchObject({
      reason: { code: 'dns-key-rejected' },
      message: expect.stringContaining(message),
    });
  });

  test('names a skewed clock as such', async () => {
    const clock = { ...systemClock, now: () => Date.now() - 600_000 };
    const reading = provider({}, { clock }).read(ZONE);
    if (Server === PowerDns) return expectLikelyCauses(reading);
    await expect(reading).rejects.toMatchObject({
      reason: { code: 'dns-clock-skewed' },
      message: expect.stringContaining('10 minutes behind'),
    });
  });

  test('names a zone that the server lacks', async () => {
    await expect(provider().read('unknown.test')).rejects.toThrow(/NOTAUTH|BADKEY/);
  });

  test('gives up on a server that says nothing', async () => {
    const silent = createServer((socket) => socket.resume());
    await new Promise<void>((resolve) => silent.listen(0, '127.0.0.1', resolve));
    const { port } = silent.address() as AddressInfo;
    const reading = provider({ port, timeoutSeconds: 0.1 }).read(ZONE);
    await expect(reading.finally(() => silent.close())).rejects.toThrow('no answer within');
  });
}

import { describe, expect, test } from '@jest/globals';
import { normaliseName, recordNameFlaw, zoneOf } from '../../../../src/features/dns/names.js';
import { addressTarget } from '../../../../src/features/dns/records.js';
import { parseTtl } from '../../../../src/features/dns/watchers/external-dns.js';

describe('names', () => {
  test('loses its case and final dot', () => {
    expect(normaliseName('WWW.Example.COM.')).toBe('www.example.com');
  });

  test.each(['a.example.com', '*.example.com', '_sip.example.com', 'xn--bcher-kva.example.com'])(
    'accepts %s',
    (name) => expect(recordNameFlaw(name)).toBeUndefined(),
  );

  test.each([
    ['a..example.com', 'empty label'],
    ['', 'empty label'],
    [`${'x'.repeat(64)}.example.com`, 'more than 63'],
    [`${'abc.'.repeat(62)}example`, 'longer than 253'],
    ['a.*.example.com', 'only ASCII'],
    ['-a.example.com', 'only ASCII'],
    ['bücher.example.com', 'only ASCII'],
    ['\u212Aelvin.example.com', 'only ASCII'],
    ['_berth.www.example.com', 'ownership markers'],
    ['x._berth-wildcard.example.com', 'ownership markers'],
  ])('refuses "%s"', (name, flaw) => {
    expect(recordNameFlaw(normaliseName(name))).toContain(flaw);
  });

  test('belongs to the longest zone on a label boundary, in whatever order zones are listed', () => {
    const listed = ['example.com', 'eu.example.com'];
    for (const zones of [new Set(listed), new Set(listed.toReversed())]) {
      expect(zoneOf('a.eu.example.com', zones)).toBe('eu.example.com');
      expect(zoneOf('eu.example.com', zones)).toBe('eu.example.com');
      expect(zoneOf('a.neu.example.com', zones)).toBe('example.com');
      expect(zoneOf('notexample.com', zones)).toBeUndefined();
    }
  });
});

test.each([
  ['192.0.2.1', { type: 'A', value: '192.0.2.1' }],
  ['2001:DB8:0:0:0:0:0:01', { type: 'AAAA', value: '2001:db8::1' }],
  ['::ffff:c000:201', { type: 'A', value: '192.0.2.1' }],
  ['999.1.1', undefined],
  ['192.0.02.1', undefined],
  ['lb.test', undefined],
  ['fe80::1%eth0', undefined],
])('reads the address %s', (text, target) => {
  expect(addressTarget(text)).toEqual(target);
});

test.each([
  ['300', 300],
  ['10m', 600],
  ['1.9s', 1],
  ['2147483647', 2147483647],
  ['2147483648', undefined],
  ['0', undefined],
  ['-5s', undefined],
  ['soon', undefined],
])('reads the TTL %s', (text, ttl) => {
  expect(parseTtl(text)).toBe(ttl);
});

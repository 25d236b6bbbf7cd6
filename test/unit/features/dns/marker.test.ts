import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { endpointBody, endpointName } from '../../../../src/features/dns/dnsendpoint/objects.js';
import {
  formatMarker,
  MAX_ZONE_LENGTH,
  markerPlace,
  nameMarkedAt,
  parseMarker,
} from '../../../../src/features/dns/marker.js';
import { objectNameSchema } from '../../../../src/kube/names.js';

const LONG_NAME = `${'a'.repeat(63)}.${'b'.repeat(63)}.${'c'.repeat(63)}.${'d'.repeat(49)}.example.com`;

// These strings are in users' zones and clusters. Never edit them; add a version instead.
describe('version 1 of the stored marker', () => {
  const text = 'heritage=berth,version=1,owner=prod,namespace=shop,types=A+AAAA';
  const marker = { owner: 'prod', namespace: 'shop', types: ['A', 'AAAA'] };

  test('is written and read as specified', () => {
    expect(formatMarker(marker)).toBe(text);
    expect(parseMarker(text)).toEqual(marker);
    expect(parseMarker(`${text},name=www.example.com`)?.name).toBe('www.example.com');
  });

  test.each([
    ['www.example.com', '_berth.www.example.com'],
    ['example.com', '_berth.example.com'],
    ['*.apps.example.com', '_berth-wildcard.apps.example.com'],
    ['*.example.com', '_berth-wildcard.example.com'],
    [`${'x'.repeat(63)}.example.com`, `_berth.${'x'.repeat(63)}.example.com`],
  ])('lies inside the zone for %s', (name, place) => {
    expect(markerPlace(name, 'example.com')).toBe(place);
    expect(nameMarkedAt(place)).toBe(name);
  });

  test('is named by digest when the name leaves no room', () => {
    const digest = createHash('sha256').update(LONG_NAME).digest('hex').slice(0, 32);
    expect(LONG_NAME).toHaveLength(253);
    expect(markerPlace(LONG_NAME, 'example.com')).toBe(`_berth-${digest}.example.com`);
    expect(markerPlace(LONG_NAME, LONG_NAME.slice(-MAX_ZONE_LENGTH))).toHaveLength(253);
  });

  test('is carried by a DNSEndpoint as specified', () => {
    const sets = [{ type: 'A', ttl: 60, values: ['192.0.2.1'] }];
    expect(endpointName('prod', '*.example.com')).toBe(
      'berth-wildcard-example-com-1d40e7b1631fba4d',
    );
    expect(endpointBody('prod', '*.example.com', { namespace: 'shop', sets }).metadata).toEqual({
      labels: { 'berth.dev/dns-owner': 'prod' },
      annotations: {
        'berth.dev/dns-marker':
          'heritage=berth,version=1,owner=prod,namespace=shop,types=A,name=*.example.com',
      },
    });
  });

  test('may gain fields, in any order after the first', () => {
    const later = 'heritage=berth,types=A+AAAA,new=1,namespace=shop,owner=prod,version=1';
    expect(parseMarker(later)).toEqual(marker);
  });

  test.each([
    text.replace('version=1', 'version=2'),
    text.replace('AAAA', 'MX'),
    text.replace('owner=prod', 'owner'),
    text.replace(',namespace=shop', ''),
    'heritage=external-dns,external-dns/owner=prod',
    '',
  ])('is not seen in "%s"', (other) => {
    expect(parseMarker(other)).toBeUndefined();
  });
});

test('gives every name a valid DNSEndpoint name', () => {
  fc.assert(
    fc.property(
      fc.stringMatching(/^(\*\.)?[a-z0-9_.-]{1,250}$/),
      (name) => objectNameSchema.safeParse(endpointName('prod', name)).success,
    ),
    { seed: 1 },
  );
});

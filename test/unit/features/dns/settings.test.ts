import { expect, test } from '@jest/globals';
import { parseConfig } from '../../../../src/config/load.js';
import { dnsSchema } from '../../../../src/features/dns/settings.js';

test.each([
  ['{enabled: true, ownerId: a}', 'dns.provider: is required'],
  ['{enabled: true, provider: dnsendpoint}', 'dns.ownerId: is required'],
  ['{enabled: true, provider: rfc2136, ownerId: a}', 'dns.zones: is required'],
  ['{enabled: true, provider: rfc2136, ownerId: a}', 'dns.rfc2136.tsigSecretFile: is required'],
  ['{provider: route53}', 'dns.provider: must be rfc2136 or dnsendpoint'],
  ['{ownerId: "a,b"}', 'dns.ownerId: must be a label value'],
  ['{zones: ["*.example.com"]}', 'dns.zones[0]: must be a DNS name'],
  ['{rfc2136: {host: "ns1:53"}}', 'dns.rfc2136.host: must be a bare name or address'],
  ['{namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}', 'must be given for In'],
])('refuses %s', (dns, message) => {
  expect(() => parseConfig({ name: 'berth.yaml', text: `dns: ${dns}` })).toThrow(message);
});

test('asks namespaces for a label unless the selector is given as empty', () => {
  expect(dnsSchema.parse({}).namespaceSelector).toEqual({
    matchLabels: { 'berth.dev/dns': 'enabled' },
  });
  expect(dnsSchema.parse({ namespaceSelector: {} }).namespaceSelector).toEqual({});
});

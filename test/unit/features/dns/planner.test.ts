import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { Endpoint } from '../../../../src/features/dns/endpoints.js';
import {
  planName,
  type NamePlan,
  type NamePlanRules,
} from '../../../../src/features/dns/planner.js';
import type { ExistingRecords } from '../../../../src/features/dns/provider.js';
import { addressTarget, type Publication } from '../../../../src/features/dns/records.js';
import { services } from '../../../../src/kube/resources.js';

const NAME = 'www.example.com';
const RULES: NamePlanRules = {
  zones: new Set(['example.com']),
  maxValuesPerSet: 100,
  policy: 'sync',
};
const NOTHING: ExistingRecords = { foreignTypes: [] };

/** `key` is `namespace/name`, and an object is as old as its name sorts. */
function endpoint(key: string, values: string[], more: Partial<Endpoint> = {}): Endpoint {
  const [namespace = '', name = ''] = key.split('/');
  return {
    name: NAME,
    object: { resource: services, namespace, name, uid: key, createdAt: name },
    targets: values.map((value) => addressTarget(value) ?? { type: 'CNAME', value }),
    ...more,
  };
}

function holding(
  publication: Publication | undefined,
  foreignTypes: string[] = [],
): ExistingRecords {
  const types = publication?.sets.map(({ type }) => type) ?? [];
  return { owned: publication && { ...publication, types, proof: '' }, foreignTypes };
}

const plan = (
  endpoints: Endpoint[],
  existing = NOTHING,
  rules: Partial<NamePlanRules> = {},
): NamePlan => planName(NAME, endpoints, existing, { ...RULES, ...rules });
const published = (...endpoints: Endpoint[]): Publication | undefined =>
  plan(endpoints).change?.after;
const valuesOf = ({ change }: NamePlan): string[] =>
  change?.after?.sets.flatMap(({ values }) => values) ?? [];
const problemsOf = ({ problems }: NamePlan): string[] =>
  problems.map(({ reason, object }) => `${object?.uid} ${reason.code}`);

describe('merging', () => {
  test('joins the values of one namespace, with the lowest TTL that was asked for', () => {
    expect(
      published(
        endpoint('shop/a', ['192.0.2.2', '2001:db8::1'], { ttl: 600 }),
        endpoint('shop/b', ['192.0.2.1', '192.0.2.2'], { ttl: 300 }),
        endpoint('shop/c', ['192.0.2.1']),
      )?.sets,
    ).toEqual([
      { type: 'A', ttl: 300, values: ['192.0.2.1', '192.0.2.2'] },
      { type: 'AAAA', ttl: 300, values: ['2001:db8::1'] },
    ]);
  });

  test('lets addresses beat a CNAME', () => {
    const result = plan([endpoint('shop/a', ['lb.test']), endpoint('shop/b', ['2001:db8::1'])]);
    expect(valuesOf(result)).toEqual(['2001:db8::1']);
    expect(problemsOf(result)).toEqual(['shop/a dns-cname-dropped']);
  });

  test("keeps only the oldest object's CNAME", () => {
    const result = plan([endpoint('shop/b', ['a.test']), endpoint('shop/a', ['z.test'])]);
    expect(valuesOf(result)).toEqual(['z.test']);
    expect(problemsOf(result)).toEqual(['shop/b dns-cname-dropped']);
  });

  test('sends no CNAME at an apex, nor one that points at itself', () => {
    for (const result of [
      plan([endpoint('shop/a', ['lb.test'])], NOTHING, { zones: new Set([NAME]) }),
      plan([endpoint('shop/a', [NAME])]),
    ]) {
      expect(result.change).toBeUndefined();
      expect(problemsOf(result)).toEqual(['shop/a dns-cname-dropped']);
    }
  });

  test('publishes as many addresses as a set may hold, and says so', () => {
    const many = Array.from({ length: 150 }, (_, index) => `192.0.2.${index}`);
    const result = plan([endpoint('shop/a', many)]);
    expect(valuesOf(result)).toHaveLength(100);
    expect(problemsOf(result)).toEqual(['shop/a dns-too-many-values']);
  });

  test('uses a departing address only when there is no other', () => {
    const departing = endpoint('shop/a', ['192.0.2.1'], { standby: true });
    expect(valuesOf(plan([departing, endpoint('shop/b', ['192.0.2.2'])]))).toEqual(['192.0.2.2']);
    expect(valuesOf(plan([departing]))).toEqual(['192.0.2.1']);
  });
});

describe('namespaces', () => {
  const older = endpoint('blog/a', ['192.0.2.1']);
  const newer = endpoint('shop/b', ['192.0.2.2']);

  test('gives a free name to the oldest object', () => {
    const result = plan([newer, older]);
    expect(valuesOf(result)).toEqual(['192.0.2.1']);
    expect(problemsOf(result)).toEqual(['shop/b dns-name-taken']);
  });

  test("leaves a name with the marker's holder, even while its targets are unknown", () => {
    for (const holder of [newer, endpoint('shop/b', [], { hold: true })]) {
      const result = plan([holder, older], holding(published(newer)));
      expect(result.change).toBeUndefined();
      expect(problemsOf(result)).toEqual(['blog/a dns-name-taken']);
    }
  });

  test('hands the name over when the holder lets go', () => {
    expect(plan([older], holding(published(newer))).change?.after?.namespace).toBe('blog');
  });

  test("does not keep another namespace's records for an object that is waiting", () => {
    const waiting = endpoint('blog/a', [], { hold: true });
    expect(plan([waiting], holding(published(newer))).change).toMatchObject({ after: undefined });
  });
});

describe('ownership', () => {
  const address = endpoint('shop/a', ['192.0.2.1']);
  const host = endpoint('shop/a', ['lb.test']);

  test.each([
    ['A', address],
    ['AAAA', address],
    ['CNAME', address],
    ['MX', host],
  ])('leaves a name with a foreign %s alone', (type, wanted) => {
    const result = plan([wanted], holding(undefined, [type]));
    expect(result.change).toBeUndefined();
    expect(problemsOf(result)).toEqual(['shop/a dns-foreign-record']);
  });

  test('adds addresses beside records that do not compete', () => {
    expect(valuesOf(plan([address], holding(undefined, ['MX', 'TXT'])))).toEqual(['192.0.2.1']);
  });

  test('goes on updating its own set beside a foreign one of the other family', () => {
    const both = endpoint('shop/a', ['192.0.2.9', '2001:db8::1']);
    expect(valuesOf(plan([both], holding(published(address), ['AAAA'])))).toEqual(['192.0.2.9']);
  });

  test('removes an unclaimed name, unless the policy is upsert-only', () => {
    const existing = holding(published(address));
    expect(plan([], existing).change).toEqual({
      name: NAME,
      before: existing.owned,
      after: undefined,
    });
    expect(plan([], existing, { policy: 'upsert-only' }).change).toBeUndefined();
    expect(valuesOf(plan([host], existing, { policy: 'upsert-only' }))).toEqual(['lb.test']);
  });
});

test('settles in one step, whatever the order of the endpoints', () => {
  const values = fc.subarray(['192.0.2.1', '192.0.2.2', '2001:db8::1', 'a.test', 'b.test']);
  const flags = fc.record({ hold: fc.boolean(), standby: fc.boolean() });
  const endpoints = fc
    .uniqueArray(fc.tuple(fc.constantFrom('x/a', 'x/c', 'y/a', 'y/b', 'z/d'), values, flags), {
      selector: ([key]) => key,
    })
    .map((all) => all.map((parts) => endpoint(...parts)));
  fc.assert(
    fc.property(
      endpoints,
      endpoints,
      fc.subarray(['A', 'AAAA', 'TXT']),
      (earlier, now, foreign) => {
        const existing = holding(plan(earlier, holding(undefined, foreign)).change?.after, foreign);
        const { change } = plan(now, existing);
        expect(plan(now.toReversed(), existing).change).toEqual(change);
        const types = change?.after?.sets.map(({ type }) => type) ?? [];
        expect(types.filter((type) => foreign.includes(type))).toEqual([]);
        if (types.includes('CNAME')) expect([...types, ...foreign]).toEqual(['CNAME']);
        if (change) expect(plan(now, holding(change.after, foreign)).change).toBeUndefined();
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

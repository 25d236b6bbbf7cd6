import { ProblemReporter } from '../../../../src/features/dns/problems.js';
import { reasons } from '../../../../src/features/dns/reasons.js';
import { services } from '../../../../src/kube/resources.js';
import { fakeEnvironment } from '../../../support/environment.js';

const objectOf = (uid) => ({ resource: services, namespace: 'shop', name: 'web', uid });
const object = objectOf('1');
const taken = (detail) => ({ reason: reasons['dns-name-taken'], detail, object });
const served = (name, objects = [object]) => ({ name, objects });

let env;
afterEach(() => env.stop());

function start(exists = true) {
  env = fakeEnvironment();
  const calls = [];
  const note = (prefix) => (_resource, _object, event) =>
    calls.push(`${prefix}${event.reason} ${event.message.split(' Use another')[0]}`);
  const client = {
    get: async () => (exists ? { metadata: object } : Promise.reject(new Error('not found'))),
  };
  const events = { record: note(''), end: note('end ') };
  const reporter = new ProblemReporter({ ...env, client, events });
  void reporter.run();
  const settle = async (ms = 2000) => {
    await env.clock.advance(ms);
    return calls.splice(0);
  };
  return { reporter, settle };
}

test("an object's Events follow it from refused to published and back", async () => {
  const { reporter, settle } = start();
  reporter.set('a', [taken('a is theirs.')]);
  reporter.set('b', [], served('b'));
  expect(await settle()).toEqual([
    'DnsNameTaken a is theirs.',
    'DnsPublished Published b. These still hold: DnsNameTaken.',
  ]);
  reporter.set('a', [], served('a'));
  expect(await settle()).toEqual(['end DnsNameTaken a is theirs.', 'DnsPublished Published a, b.']);
  reporter.set('a', [], served('a'));
  expect(await settle()).toEqual([]);
  reporter.set('a', [taken('a is theirs.')]);
  reporter.set('b', []);
  expect(await settle()).toEqual(['DnsNameTaken a is theirs.', 'end DnsPublished Published a, b.']);
});

test.each([
  [true, [expect.stringContaining('DnsNothingPublished')]],
  [false, []],
])(
  'an object that loses its last name is told so if it still exists (%s)',
  async (exists, expected) => {
    const { reporter, settle } = start(exists);
    reporter.set('a', [], served('a'));
    await settle();
    reporter.set('a', []);
    expect(await settle()).toEqual(expected);
  },
);

test('a problem with no room for its Event gets one when another ends, and again before it expires', async () => {
  const { reporter, settle } = start();
  for (const name of 'abcd') reporter.set(name, [taken(name)]);
  expect((await settle()).at(-1)).toContain('DnsEventsLimited');
  reporter.set('a', []);
  expect(await settle()).toEqual([
    'end DnsNameTaken a',
    'DnsNameTaken d',
    expect.stringContaining('end DnsEventsLimited'),
  ]);
  expect(await settle(40 * 60_000)).toEqual([...'bcd'].map((name) => `DnsNameTaken ${name}`));
});

test("a new leader's summaries are spread over time", async () => {
  const { reporter, settle } = start();
  reporter.set(
    'a',
    [],
    served(
      'a',
      Array.from({ length: 500 }, (_, index) => objectOf(`${index}`)),
    ),
  );
  const first = (await settle()).length;
  expect(first).toBeLessThanOrEqual(100);
  expect(await settle(10_000)).toHaveLength(500 - first);
});

import fc from 'fast-check';
import { normaliseArguments } from '../../src/cli/arguments.js';
import { parseRequestTimeout } from '../../src/kubeconfig/flags.js';
import { runBerth } from '../support/berth.js';
import { namespace, slice, workload } from '../support/objects.js';
import { Scratch } from '../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());
const names = ['a', 'b', 'c'];
const items = names.flatMap((name) => [
  namespace(name, { 'kubeslice.io/slice': 'red' }),
  workload('Deployment', name, 'web'),
]);
const state = scratch.write('state.json', {
  apiVersion: 'v1',
  kind: 'List',
  items: [...items, slice('red', names)],
});

test('drift looks once in each namespace of a repeated -n, before the command or after it', async () => {
  const args = ['-n', 'a', 'drift', '-n=b', '--namespace=a', '--state', state, '-o', 'json'];
  const { status, stdout, stderr } = await runBerth(args);
  expect(JSON.parse(stdout).groups.map((group) => group.namespace)).toEqual(['a', 'b']);
  expect(stderr).toContain('checked in namespaces a, b: 2;');
  expect(status).toBe(1);
});

test.each([
  ['drift -n a -n typo --state STATE', 'there is no namespace "typo"'],
  ['drift deploy/web -n a -n b --state STATE', 'so use one -n'],
  ['-n a explain deploy/web -n b --state STATE', 'explain takes one namespace, and -n a was given'],
  ['mutate -f STATE -n a -n b --offline', 'mutate takes one namespace'],
  ['--as alice drift --state STATE', "cannot be used with option '--as <user>'"],
  ['--context prod serve', "unknown option '--context'"],
  ['drift --as=', 'It must be a name'],
  ['drift --request-timeout soon', 'It must be a duration'],
])('berth %s is refused', async (line, message) => {
  const args = line.split(' ').map((word) => (word === 'STATE' ? state : word));
  expect(await runBerth(args)).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('options before the command move behind it, whatever their values', () => {
  const option = fc
    .tuple(
      fc.constantFrom('--context', '--kubeconfig', '--as', '--as-group', '--namespace'),
      fc.constantFrom('drift', 'help', '--as', 'a=b', 'a b', ''),
      fc.boolean(),
    )
    .map(([flag, value, joined]) => (joined ? [`${flag}=${value}`] : [flag, value]));
  fc.assert(
    fc.property(fc.array(option), fc.array(option), (before, after) => {
      const words = [before, 'status', after].flat(2);
      expect(normaliseArguments(words)).toEqual(['status', before, after].flat(2));
    }),
    { seed: 1 },
  );
});

test("a request timeout is read as kubectl's is", () => {
  const texts = ['5', '1m30s', '250ms', '0', '9999h', '-1s', '1.5', ''];
  const longest = 2 ** 31 - 1;
  const expected = [5000, 90_000, 250, longest, longest, undefined, undefined, undefined];
  expect(texts.map((text) => parseRequestTimeout(text))).toEqual(expected);
});

import { Engine } from '../../../src/admission/engine.js';
import { set } from '../../../src/admission/patch.js';
import { decodeReview } from '../../../src/admission/review.js';
import { POD_CREATE } from '../../../src/admission/rule.js';
import { BudgetError, UnavailableError } from '../../../src/runtime/errors.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { namespace, pod, review } from '../../support/objects.js';

const reason = { code: 'marked', summary: 'Marked.' };
const { request } = decodeReview(review(pod('shop', 'web')));
const cluster = new Snapshot([namespace('shop', { feature: 'Enabled' })]);

/** Records which annotations it saw. */
const marker = (name, { optIn, ...overrides } = {}) => ({
  scope: { feature: name, optIn, entries: [POD_CREATE] },
  mode: 'enforce',
  sources: [],
  gather: async () => {},
  decide: ({ object }) => ({
    reason,
    edits: [
      set(['metadata', 'annotations', name], Object.keys(object.metadata.annotations ?? {}).join()),
    ],
  }),
  ...overrides,
});

test('hooks share one draft, which an audited hook leaves alone', async () => {
  const engine = new Engine([marker('a'), marker('b', { mode: 'audit' }), marker('d')], {
    excludeNamespaces: [],
  });
  const admitted = await engine.admit(request, cluster);
  const explained = await engine.explain(request, cluster);
  expect(admitted.object.metadata.annotations).toEqual({ a: '', d: 'a' });
  expect(admitted.verdicts.map(({ feature, result }) => `${feature} ${result}`)).toEqual([
    'a patched',
    'b audited',
    'd patched',
  ]);
  expect(explained.operations).toEqual(admitted.operations);
  expect(explained.verdicts).toHaveLength(3);
});

test('a failed lookup is thrown, never turned into a skip', async () => {
  const engine = new Engine([marker('a', { gather: () => Promise.reject(new Error('down')) })], {
    excludeNamespaces: [],
  });
  await expect(engine.admit(request, cluster)).rejects.toThrow('down');
});

test('an engine of some features runs no other, and still spares them from each other', async () => {
  const failing = marker('b', { gather: () => Promise.reject(new Error('down')) });
  const engine = new Engine([marker('a'), failing, marker('c')], {
    excludeNamespaces: [],
    failOpen: ['b'],
  });
  const { verdicts } = await engine.only('b', 'c').admit(request, cluster);
  expect(verdicts.map(({ feature, reason }) => `${feature}: ${reason.code}`)).toEqual([
    'b: feature-failed',
    'c: marked',
  ]);
});

test('an opt-in label with an unknown value is told apart from a missing one', async () => {
  const engine = new Engine([marker('a', { optIn: { label: 'feature', values: ['enabled'] } })], {
    excludeNamespaces: [],
  });
  expect((await engine.admit(request, cluster)).verdicts[0]).toMatchObject({
    message: 'Namespace shop has feature=Enabled, not enabled.',
    remedy: 'kubectl label --overwrite namespace shop feature=enabled',
  });
});

test('a warning is one line that fits in a header', async () => {
  const decide = () => ({
    reason: { ...reason, warn: true },
    detail: `two\nlines${'!'.repeat(999)}`,
  });
  const [warning] = (
    await new Engine([marker('a', { decide })], { excludeNamespaces: [] }).admit(request, cluster)
  ).verdicts[0].warnings;
  expect(warning).toMatch(/^berth a \(marked\): two lines!+\.\.\.$/);
  expect(warning).toHaveLength(256);
});

describe('when a feature that fails open cannot decide', () => {
  const failingWith = (error) =>
    new Engine([marker('a'), marker('b', { gather: () => Promise.reject(error) }), marker('c')], {
      excludeNamespaces: [],
      failOpen: ['b'],
    });
  const codes = ({ verdicts }) => verdicts.map(({ reason }) => reason.code);

  test.each([new UnavailableError('down'), new TypeError('a bug')])(
    'beside other features it costs only its own edits: %s',
    async (error) => {
      const admitted = await failingWith(error).admit(request, cluster);
      expect(codes(admitted)).toEqual(['marked', 'feature-failed', 'marked']);
      expect(admitted.object.metadata.annotations).toEqual({ a: '', c: 'a' });
      await expect(failingWith(error).admit(request, cluster, 'b')).rejects.toBe(error);
    },
  );

  test('past a limit it skips on its own route too', async () => {
    const admitted = await failingWith(new BudgetError('full')).admit(request, cluster, 'b');
    expect(admitted.verdicts[0].warnings).toEqual(['berth b (over-budget): Skipped: full.']);
  });

  test('a command reports the failure, and does not guess', async () => {
    const inspected = { ...request, purpose: 'inspection' };
    await expect(failingWith(new BudgetError('full')).admit(inspected, cluster)).rejects.toThrow(
      'full',
    );
  });
});

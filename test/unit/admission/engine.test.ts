import { Engine } from '../../../src/admission/engine.js';
import { set } from '../../../src/admission/patch.js';
import { decodeReview } from '../../../src/admission/review.js';
import { Snapshot } from '../../../src/cluster/snapshot.js';
import { namespace, pod, review } from '../../support/objects.js';

const reason = { code: 'marked', summary: 'Marked.' };
const { request } = decodeReview(review(pod('shop', 'web')));
const cluster = new Snapshot([namespace('shop', { feature: 'Enabled' })]);

/** Records which annotations it saw. */
const marker = (name, overrides) => ({
  name,
  mode: 'enforce',
  targets: ['Pod'],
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

test('hooks share one draft, which audited and explain-only hooks leave alone', async () => {
  const engine = new Engine(
    [marker('a'), marker('b', { mode: 'audit' }), marker('c', { mode: 'explain' }), marker('d')],
    [],
  );
  const admitted = await engine.admit(request, cluster);
  const explained = await engine.explain(request, cluster);
  expect(admitted.object.metadata.annotations).toEqual({ a: '', d: 'a' });
  expect(admitted.verdicts.map(({ feature, result }) => `${feature} ${result}`)).toEqual([
    'a patched',
    'b audited',
    'd patched',
  ]);
  expect(explained.operations).toEqual(admitted.operations);
  expect(explained.verdicts).toHaveLength(4);
});

test('a failed lookup is thrown, never turned into a skip', async () => {
  const engine = new Engine([marker('a', { gather: () => Promise.reject(new Error('down')) })], []);
  await expect(engine.admit(request, cluster)).rejects.toThrow('down');
});

test('an opt-in label with an unknown value is told apart from a missing one', async () => {
  const engine = new Engine(
    [marker('a', { optIn: { label: 'feature', values: ['enabled'] } })],
    [],
  );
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
  const [warning] = (await new Engine([marker('a', { decide })], []).admit(request, cluster))
    .verdicts[0].warnings;
  expect(warning).toMatch(/^berth a \(marked\): two lines!+\.\.\.$/);
  expect(warning).toHaveLength(256);
});

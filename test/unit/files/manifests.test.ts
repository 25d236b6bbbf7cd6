import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { loadManifests, loadState, objectsOf } from '../../../src/files/manifests.js';
import { Scratch } from '../../support/scratch.js';

const scratch = new Scratch();
afterAll(() => scratch.remove());
const loadObjects = async (paths) => objectsOf(await loadManifests(paths));
const load = (content) => loadObjects([scratch.write('in.yaml', content)]);

const object = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', annotations: { note: 'é\n' } },
};
const clean =
  'apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  annotations:\n    note: |\n      é\n';
const utf16 = (text) => Buffer.from(text, 'utf16le');

test.each([
  ['a byte-order mark', `\ufeff${clean}`],
  ['a byte-order mark left by cat', `# first\n---\n\ufeff${clean}`],
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['no final newline', clean.trimEnd()],
  ['UTF-16 from PowerShell', utf16(`\ufeff${clean.replaceAll('\n', '\r\n')}`)],
  ['big-endian UTF-16', utf16(`\ufeff${clean}`).swap16()],
  ['empty and comment-only documents', `---\n---\n# nothing\n--- # here\n${clean}---\n`],
  ['a directive and an end marker', `%YAML 1.1\n---\n${clean}...\n`],
  ['JSON', JSON.stringify(object, null, '\t')],
  [
    'a List in a List',
    {
      kind: 'List',
      items: [
        { kind: 'List', items: [object] },
        { kind: 'List', items: null },
      ],
    },
  ],
  [
    "the API server's PodList",
    { apiVersion: 'v1', kind: 'PodList', items: [{ metadata: object.metadata }] },
  ],
])('%s gives the same object as a clean file', async (_title, content) => {
  expect(await load(content)).toEqual([object]);
});

test('a folder is read in name order, with its subfolders, once each', async () => {
  const named = (name) => ({ ...object, metadata: { name } });
  scratch.write('tree/b/inner.JSON', named('inner'));
  scratch.write('tree/c.yml', named('c'));
  scratch.write('tree/a.yaml', named('a'));
  scratch.write('tree/README.md', '# Notes');
  scratch.write('tree/.hidden.yaml', 'not: [yaml');
  symlinkSync('..', join(scratch.path, 'tree/b/loop'));
  const names = (await loadObjects([join(scratch.path, 'tree')])).map(
    ({ metadata }) => metadata.name,
  );
  expect(names).toEqual(['a', 'inner', 'c']);
});

const pod = (rest) => `apiVersion: v1\nkind: Pod\n${rest}`;

test.each([
  [`${clean}---\n# no kind\napiVersion: v1`, ':10: the object has no kind'],
  ['kind: List\nitems:\n- kind: Pod', ':3: the Pod has no apiVersion'],
  ['- a\n- b', ':1: expected a Kubernetes object'],
  ['apiVersion: apps/v1\nkind: deployment', ':2: the kind is spelt Deployment'],
  ['apiVersion: v1\nkind: “Pod”', ':2: "“Pod”" is not a valid kind'],
  [
    pod('metadata:\n  labels:\n    berth.dev/exclude: true'),
    ':5: the value of berth.dev/exclude must be a string',
  ],
  [
    pod('metadata:\n  labels:\n    berth.dev/exclude: “true”'),
    ':5: berth.dev/exclude has a typographic quote',
  ],
  [pod('metadata:\n  labels: [a]'), ':4: metadata.labels must be a map'],
  [pod('metadata:\n  name: web-{{ .Release.Name }}'), ':4: this is an unrendered template'],
  [
    pod('spec:\n  containers:\n  - image: "{{ .Values.image }}"'),
    ':5: this is an unrendered template',
  ],
  [
    'apiVersion: batch/v1\nkind: Job\nspec:\n  template:\n    metadata:\n      labels: {v: 1}',
    ':6: the value of v',
  ],
  [Buffer.from('a: 1\nb: caf\xe9\n', 'latin1'), ': not valid UTF-8'],
  [
    utf16('a: 1\n'),
    ':1: control characters are not allowed; is this a binary file, or UTF-16 without',
  ],
  [utf16(clean), ': not valid UTF-8, or UTF-16 with a byte-order mark'],
  [utf16('\ufeffa: \ud800\n'), ': not valid UTF-8, or UTF-16 with a byte-order mark'],
])('refuses %j', async (content, message) => {
  await expect(load(content)).rejects.toThrow(`in.yaml${message}`);
});

test('names a path that is missing, too large, or has nothing to read', async () => {
  const large = scratch.write('large.yaml', clean);
  truncateSync(large, 65 * 1024 * 1024);
  scratch.write('notes/README.md', '# Notes');
  await expect(loadObjects([large])).rejects.toThrow('large.yaml: larger than the limit of 64 MiB');
  await expect(loadObjects([join(scratch.path, 'gone')])).rejects.toThrow(
    'gone: no such file or folder',
  );
  await expect(loadObjects([join(scratch.path, 'notes')])).rejects.toThrow(
    'notes: the folder has no .yaml',
  );
});

test('in a stored pod, an image that looks like a template is just a string', async () => {
  const text = pod('spec:\n  containers:\n  - image: "{{IMAGE}}"\n');
  const spec = { containers: [{ image: '{{IMAGE}}' }] };
  expect(await loadState([scratch.write('state.yaml', text)])).toMatchObject([{ spec }]);
  expect(await load(`${text}metadata: {uid: a}`)).toMatchObject([{ spec }]);
});

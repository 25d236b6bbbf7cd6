import type { Admission } from '../admission/engine.js';
import { applyEdits } from '../admission/patch.js';
import { formatJson, formatYaml } from '../files/dialect.js';
import { objectsOf, type ManifestDocument, type ManifestFile } from '../files/manifests.js';
import { rewriteYaml } from '../files/rewrite.js';
import type { KubeObject } from '../kube/objects.js';
import { lines, painter } from './terminal.js';
import { unifiedDiff } from './unified-diff.js';

/** By input object. */
export type Admissions = ReadonlyMap<KubeObject, Admission>;

type Format = (files: readonly ManifestFile[], admissions: Admissions) => string;

const yaml: Format = (files, admissions) => {
  const texts = files.flatMap((file) => revisionsOf(file, admissions).map(({ after }) => after));
  return texts
    .filter((text) => text !== '')
    .map((text, index) => {
      // kubectl takes a stream that starts with a brace for JSON.
      const needsMarker = index > 0 ? !startsDocument(text) : /^\s*\{/.test(text);
      return needsMarker ? `---\n${text}` : text;
    })
    .join('');
};

const json: Format = (files, admissions) => {
  const items = objectsOf(files).map((object) => admissions.get(object)?.object);
  return lines([formatJson({ apiVersion: 'v1', kind: 'List', items }, 2)]);
};

const patch: Format = (files, admissions) =>
  lines(objectsOf(files).map((object) => formatJson(admissions.get(object)?.operations)));

const diff: Format = (files, admissions) =>
  files
    .map((file) => {
      const revisions = revisionsOf(file, admissions);
      const text = (side: 'before' | 'after'): string =>
        revisions.map((each) => each[side]).join('');
      return lines(unifiedDiff(file.name, text('before'), text('after'), painter()));
    })
    .join('');

export const MUTATE_FORMATS = { yaml, json, diff, patch };

/** Each document as YAML, before and after. */
function revisionsOf(
  { documents }: ManifestFile,
  admissions: Admissions,
): { before: string; after: string }[] {
  return documents.map((document, index) => {
    const value = changedValue(document, admissions);
    if (document.yaml !== undefined)
      return {
        before: document.yaml,
        after: value ? rewriteYaml(document.yaml, value) : document.yaml,
      };
    const marker = index > 0 ? '---\n' : '';
    const before = marker + formatYaml(document.value);
    return { before, after: value ? marker + formatYaml(value) : before };
  });
}

function changedValue(
  { value, manifests }: ManifestDocument,
  admissions: Admissions,
): KubeObject | undefined {
  const changed = manifests.flatMap(({ object, path }) => {
    const admission = admissions.get(object);
    return admission?.operations.length ? [{ path, object: admission.object }] : [];
  });
  const [first] = changed;
  if (first === undefined || first.path.length === 0) return first?.object;
  return applyEdits(
    value as KubeObject,
    changed.map(({ path, object }) => ({ action: 'set', path, value: object })),
  ).object;
}

function startsDocument(text: string): boolean {
  return /^---\s/.test(text);
}

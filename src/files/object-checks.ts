import { isObject, valueAt, type Path } from '../kube/json.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { asString, entryOf, itemsOf } from '../kube/unchecked.js';
import { POD_KINDS, templatePathsOf } from '../kube/workloads.js';
import { UNRENDERED } from './errors.js';

export interface Problem {
  readonly path: Path;
  readonly message: string;
}

const TYPE_FORMS = { kind: /^[A-Za-z][A-Za-z\d-]*$/, apiVersion: /^([\w.-]+\/)?[\w-]+$/ };

const KNOWN_KINDS = [
  ...POD_KINDS.map(({ resource }) => resource.kind),
  ...['Namespace', 'Node', 'PersistentVolume', 'PersistentVolumeClaim'],
];

/** What word processors and web pages put in place of quotes, hyphens and spaces. */
const TYPOGRAPHY = /[\u00a0\u200b\u2010-\u2014\u2018\u2019\u201c\u201d]/;

/**
 * Finds what the API server would refuse and Berth would otherwise pass over in silence, such as
 * `berth.dev/exclude: true` without quotes. It is no schema check.
 */
export function* problemsIn(object: KubeObject, stored: boolean): Generator<Problem> {
  yield* typeProblems(object);
  yield* metadataProblems(object, ['metadata']);
  for (const template of templatePathsOf(object)) yield* templateProblems(object, template, stored);
}

function* templateProblems(
  object: KubeObject,
  template: Path,
  stored: boolean,
): Generator<Problem> {
  if (template.length > 0) yield* metadataProblems(object, [...template, 'metadata']);
  // The API server takes any text as an image.
  if (stored || identityOf(object).uid) return;
  const pod = valueAt(object, ...template) as Pod | undefined;
  for (const [index, { image }] of itemsOf(pod?.spec?.containers).entries()) {
    if (asString(image)?.includes('{{'))
      yield { path: [...template, 'spec', 'containers', index, 'image'], message: UNRENDERED };
  }
}

function* typeProblems(object: KubeObject): Generator<Problem> {
  for (const [field, form] of Object.entries(TYPE_FORMS)) {
    const text = entryOf(object, field) ?? '';
    if (text.includes('{{')) yield { path: [field], message: UNRENDERED };
    if (!form.test(text))
      yield { path: [field], message: `${JSON.stringify(text)} is not a valid ${field}` };
  }
  const kind = asString(object.kind) ?? '';
  const meant = KNOWN_KINDS.find((known) => known.toLowerCase() === kind.toLowerCase()) ?? kind;
  const isBuiltIn = !asString(object.apiVersion)?.includes('.');
  if (isBuiltIn && meant !== kind)
    yield { path: ['kind'], message: `the kind is spelt ${meant}, not ${kind}` };
}

function* metadataProblems(object: KubeObject, metadata: Path): Generator<Problem> {
  for (const path of [metadata, [...metadata, 'labels'], [...metadata, 'annotations']]) {
    if (!isObject(valueAt(object, ...path) ?? {}))
      yield { path, message: `${path.join('.')} must be a map` };
  }
  const entries = (field: string): Path[] =>
    Object.keys(valueAt(object, ...metadata, field) ?? {}).map((key) => [...metadata, field, key]);
  const identifiers = [[...metadata, 'name'], [...metadata, 'namespace'], ...entries('labels')];
  for (const path of [...identifiers, ...entries('annotations')]) {
    if (typeof (valueAt(object, ...path) ?? '') !== 'string')
      yield { path, message: `the value of ${path.at(-1)} must be a string; put it in quotes` };
  }
  for (const path of identifiers) {
    const value = asString(valueAt(object, ...path)) ?? '';
    if (value.includes('{{')) yield { path, message: UNRENDERED };
    if (TYPOGRAPHY.test(`${path.at(-1)}${value}`))
      yield {
        path,
        message: `${path.at(-1)} has a typographic quote, dash or space in it; retype it`,
      };
  }
}
